-- River's fetch, but from the queue's head ($2, $3) on. The outer LIMIT stops the locking too.
UPDATE outbox.river_job
SET state = 'running', attempt = attempt + 1, attempted_at = now(),
    attempted_by = array_append(attempted_by[cardinality(attempted_by) + 2 - $7:], $6)
WHERE ctid = ANY (ARRAY(
    SELECT due.ctid
    FROM unnest('{1,2,3,4}'::smallint[]) p,
         LATERAL (SELECT j.ctid FROM outbox.river_job j
                  WHERE j.state = 'available' AND j.queue = $1 AND j.priority = p AND j.scheduled_at <= now()
                    AND (j.scheduled_at, j.id) >= ($2, $3) AND j.kind = ANY ($5)
                  ORDER BY j.scheduled_at, j.id LIMIT $4 FOR UPDATE SKIP LOCKED) due
    LIMIT $4))
RETURNING id, kind, args, metadata, scheduled_at, attempt, max_attempts, coalesce(cardinality(errors), 0)
