// Places an order and waits briefly for the hotel's answer.
// npm ci && DATABASE_URL=... node checkout.mjs ORDER_ID
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

async function placeOrder(id, booking) {
  const client = await pool.connect(); // a transaction needs one connection, not the pool
  try {
    await client.query("BEGIN");
    await client.query("INSERT INTO orders (id, status) VALUES ($1, 'PENDING') ON CONFLICT DO NOTHING", [id]);
    await client.query("SELECT outbox.enqueue('hotel', $1::text, $2::jsonb)", [id, JSON.stringify(booking)]);
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
}

async function awaitAnswer(id, patienceMs) {
  const end = performance.now() + patienceMs;
  for (;;) {
    const { rows: [order] } = await pool.query("SELECT status, reservation_id FROM orders WHERE id = $1", [id]);
    if (!["PENDING", "UNKNOWN"].includes(order.status) || performance.now() >= end) return order;
    await sleep(50);
  }
}

const id = process.argv[2];
await placeOrder(id, { room: "12" });
const order = await awaitAnswer(id, 3000);
console.log(id, order.status, order.reservation_id ?? "");
await pool.end();
