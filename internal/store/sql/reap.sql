-- A job is ended and never queued again: a stale worker that returns would complete the new attempt.
WITH live AS (
    SELECT id FROM outbox.replica WHERE seen_at > now() - $2::interval OR id = $1
), ended AS (
    UPDATE outbox.river_job SET state = 'completed', finalized_at = now(), metadata = metadata || '{"abandoned": true}'
    WHERE id = ANY (ARRAY(
        SELECT j.id FROM outbox.river_job j
        WHERE j.state = 'running' AND j.kind IN ('reservation', 'request')
          AND CASE WHEN j.attempted_by[cardinality(j.attempted_by)] = $1
                   -- A fetch whose answer was lost may have committed.
                   THEN j.attempted_at < $3::timestamptz - $2::interval
                        AND j.id IN (SELECT unnest($4::bigint[])) IS NOT TRUE
                   ELSE j.attempted_by[cardinality(j.attempted_by)] IN (SELECT id FROM live) IS NOT TRUE END
        FOR UPDATE SKIP LOCKED))
    RETURNING args, tags
), tended AS (
    INSERT INTO outbox.river_job (kind, queue, priority, args, tags)
    SELECT 'request', 'requests_' || (args ->> 'provider'), 1, args, tags FROM ended
), dead AS (
    DELETE FROM outbox.replica WHERE seen_at <= now() - $2::interval AND id <> $1 RETURNING id
), deposed AS (
    DELETE FROM outbox.river_leader WHERE leader_id IN (SELECT id FROM dead)
)
SELECT count(*) FROM ended
