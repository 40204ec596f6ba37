-- Lists the columns of `changes` for the statement $1, and those that it reads from the view. An UPDATE
-- computes all of the latter, so a payload that $1 does not name is left to a subquery: `c.*` still gets it.
SELECT string_agg(format(CASE
           WHEN apart THEN '(SELECT %I::jsonb FROM outbox.reservation WHERE id = r.id) AS %1$I'
           WHEN attcollation = 0 THEN 'r.%I'
           ELSE 'r.%I COLLATE "default" AS %1$I' -- ours would keep a join from using the service's indexes
       END, attname), ', ' ORDER BY attnum),
       string_agg(quote_ident(attname), ', ') FILTER (WHERE NOT apart)
FROM pg_attribute, LATERAL (SELECT attname = 'payload' AND $1::text !~* 'payload' AS apart) a
WHERE attrelid = 'outbox.reservations'::regclass AND attnum > 0
