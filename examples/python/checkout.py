"""Places an order and waits briefly for the hotel's answer. Needs psycopg 3.

DATABASE_URL=... python3 checkout.py ORDER_ID
"""

import os
import sys
import time

import psycopg
from psycopg.types.json import Jsonb


def place_order(conn, order_id, booking):
    with conn.transaction():
        conn.execute("INSERT INTO orders (id, status) VALUES (%s, 'PENDING') ON CONFLICT DO NOTHING", [order_id])
        conn.execute("SELECT outbox.enqueue('hotel', %s::text, %s::jsonb)", [order_id, Jsonb(booking)])


def await_answer(conn, order_id, patience):
    end = time.monotonic() + patience
    while True:
        status, ref = conn.execute("SELECT status, reservation_id FROM orders WHERE id = %s", [order_id]).fetchone()
        if status not in ("PENDING", "UNKNOWN") or time.monotonic() >= end:
            return status, ref
        time.sleep(0.05)


# With autocommit, no transaction stays open between polls.
with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as conn:
    order_id = sys.argv[1]
    place_order(conn, order_id, {"room": "12"})
    status, ref = await_answer(conn, order_id, patience=3)
    print(order_id, status, ref or "")
