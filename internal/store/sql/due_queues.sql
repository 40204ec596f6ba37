-- Naming each priority lets the index skip the jobs that are not due yet.
SELECT ARRAY(
    SELECT name FROM unnest($1::text[]) name
    WHERE EXISTS (
        SELECT FROM unnest('{2,1,3,4}'::smallint[]) p,
             LATERAL (SELECT FROM outbox.river_job j
                      WHERE j.state = 'available' AND j.queue = name AND j.priority = p AND j.scheduled_at <= now()
                      ORDER BY j.scheduled_at LIMIT 1) first
        OFFSET 0))
