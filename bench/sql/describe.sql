SELECT 'Postgres ' || split_part(current_setting('server_version'), ' ', 1)
       || ' (' || string_agg(name || ' ' || current_setting(name), ', ' ORDER BY name) || ')'
FROM pg_settings
WHERE name IN ('fsync', 'synchronous_commit', 'shared_buffers', 'max_wal_size')
