SELECT format('%8s ms %8s calls %9s rows %10s blocks %6s MB WAL  %s',
              round(total_exec_time), calls, rows, shared_blks_hit + shared_blks_read, round(wal_bytes / 1e6),
              left(regexp_replace(query, '\s+', ' ', 'g'), 140))
FROM pg_stat_statements
WHERE dbid = (SELECT oid FROM pg_database WHERE datname = $1)
ORDER BY total_exec_time DESC
LIMIT 12
