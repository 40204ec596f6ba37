INSERT INTO river_job (kind, args, max_attempts)
SELECT 'book', jsonb_build_object('order', id, 'payload', payload), 25
FROM place_orders(@first, @last, @padding)
