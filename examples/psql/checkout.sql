-- Places an order and waits briefly for the hotel's answer.
-- psql "$DATABASE_URL" -qAt -v id=ORDER_ID -f checkout.sql
\set ON_ERROR_STOP on

BEGIN;
INSERT INTO orders (id, status) VALUES (:'id', 'PENDING') ON CONFLICT DO NOTHING;
SELECT outbox.enqueue('hotel', :'id', '{"room": "12"}') AS status \gset
COMMIT;

-- The relay writes the answer to the order's row.
SET checkout.id = :'id';
DO $$ BEGIN
    FOR poll IN 1..60 LOOP
        EXIT WHEN (SELECT status NOT IN ('PENDING', 'UNKNOWN') FROM orders WHERE id = current_setting('checkout.id'));
        PERFORM pg_sleep(0.05);
    END LOOP;
END $$;
SELECT concat_ws(' ', id, status, reservation_id) FROM orders WHERE id = :'id';
