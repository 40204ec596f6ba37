CREATE TABLE orders (
    id             text PRIMARY KEY,
    status         text NOT NULL DEFAULT 'PENDING',
    reservation_id text
);

-- place_orders inserts a range of orders and returns them with their payloads.
-- The padding is made of hashes, so that Postgres cannot compress it away.
CREATE FUNCTION place_orders(first int, last int, padding int)
RETURNS TABLE (n int, id text, payload jsonb) LANGUAGE sql AS $$
    INSERT INTO orders (id) SELECT 'o-' || n FROM generate_series(first, last) n;
    SELECT n, 'o-' || n, jsonb_strip_nulls(jsonb_build_object(
               'room', (n % 500)::text, 'nights', 1 + n % 7,
               'notes', (SELECT string_agg(md5(n || '.' || i), '') FROM generate_series(1, padding / 32) i)))
    FROM generate_series(first, last) n;
$$;
