INSERT INTO river_job (kind, args, max_attempts)
VALUES ('book', jsonb_build_object('order', $1::text, 'payload', $2::jsonb), 25)
