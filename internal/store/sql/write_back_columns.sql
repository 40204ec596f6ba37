-- Lists the columns of `changes`, and those that it reads from the view. An UPDATE computes all of the
-- latter, so the payload, which can be large, is read apart and only if a statement uses it.
SELECT string_agg(format(CASE
           WHEN attname = 'payload' THEN '(SELECT %I::jsonb FROM outbox.reservation WHERE id = r.id) AS %1$I'
           WHEN attcollation = 0 THEN 'r.%I'
           ELSE 'r.%I COLLATE "default" AS %1$I' -- ours would keep a join from using the service's indexes
       END, attname), ', ' ORDER BY attnum),
       string_agg(quote_ident(attname), ', ') FILTER (WHERE attname <> 'payload')
FROM pg_attribute WHERE attrelid = 'outbox.reservations'::regclass AND attnum > 0
