-- The service's own SQL ($3) is planned as Postgres thinks best, and anew for each batch.
SELECT set_config('statement_timeout', $1, true), set_config('lock_timeout', $2, true),
       set_config('outbox.unmatched', current_setting('outbox.changes'), true) IS NULL,
       CASE WHEN $3 THEN set_config('plan_cache_mode', 'force_custom_plan', true) ||
                         set_config('enable_seqscan', 'on', true) || set_config('enable_bitmapscan', 'on', true) END
