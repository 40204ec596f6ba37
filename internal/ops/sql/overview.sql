WITH work AS MATERIALIZED (
    SELECT * FROM outbox.open_work(@exact_up_to::int)
), counts AS (
    SELECT provider, json_object_agg(status, count) AS counts
    FROM (SELECT provider, status, sum(count) AS count FROM work
          WHERE status IN ('PENDING', 'UNKNOWN', 'CANCELLING') GROUP BY provider, status
          UNION ALL
          SELECT provider, status, count FROM outbox.totals WHERE status IN ('CONFIRMED', 'REJECTED', 'CANCELLED')) c
    GROUP BY provider
), open AS (
    SELECT provider, sum(count) AS open,
           sum(count) FILTER (WHERE in_review) AS in_review,
           sum(count) FILTER (WHERE write_back_owed) AS write_backs_owed,
           min(oldest) AS oldest_open,
           min(oldest) FILTER (WHERE status = 'PENDING') AS oldest_pending,
           min(oldest) FILTER (WHERE status = 'UNKNOWN') AS oldest_unknown,
           min(oldest) FILTER (WHERE in_review) AS oldest_review
    FROM work GROUP BY provider
), providers AS (
    SELECT p.*, o.*, coalesce(c.counts, '{}') AS counts
    FROM outbox.providers p
    LEFT JOIN open o ON o.provider = p.name COLLATE "default"
    LEFT JOIN counts c ON c.provider = p.name COLLATE "C"
), sessions AS (
    SELECT max(greatest(age(backend_xmin), age(backend_xid))) AS lag, min(xact_start) AS oldest
    FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
      AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
)
SELECT json_build_object(
    'at', now(),
    'providers', (SELECT coalesce(json_agg(p ORDER BY p.name), '[]') FROM providers p),
    'replicas', (SELECT coalesce(json_agg(r ORDER BY r.started_at), '[]') FROM outbox.replicas r WHERE r.live),
    'pending_estimated', (SELECT bool_or(pending_estimated) FROM work),
    'all_estimated', (SELECT bool_or(all_estimated) FROM work),
    'vacuum_lag', lag,
    'oldest_transaction', oldest)
FROM sessions
