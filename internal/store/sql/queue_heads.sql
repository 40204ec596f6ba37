-- Finds each queue's oldest due job, from a given place on. Naming each priority lets the index skip to it.
-- A transaction's jobs bear the time at which it began, so a head stays a second behind the present.
SELECT q.name, oldest.id IS NOT NULL, least(oldest.scheduled_at, now() - interval '1 second'),
       CASE WHEN oldest.scheduled_at < now() - interval '1 second' THEN oldest.id ELSE 0 END
FROM (SELECT unnest($1::text[]) AS name, unnest($2::timestamptz[]) AS at, unnest($3::bigint[]) AS id) q
LEFT JOIN LATERAL (
    SELECT first.*
    FROM unnest('{1,2,3,4}'::smallint[]) p,
         LATERAL (SELECT j.scheduled_at, j.id FROM outbox.river_job j
                  WHERE j.state = 'available' AND j.queue = q.name AND j.priority = p AND j.scheduled_at <= now()
                    AND (j.scheduled_at, j.id) >= (coalesce(q.at, '-infinity'), coalesce(q.id, 0))
                  ORDER BY j.scheduled_at, j.id LIMIT 1) first
    ORDER BY first.scheduled_at, first.id LIMIT 1) oldest ON true
