WITH promoted AS (
    UPDATE outbox.state_open s
    SET blocked = false, token = s.token # 2, open_since = greatest(s.open_since, now()),
        next_operation = 'create', next_attempt_at = now(), job_id = nextval('outbox.river_job_id_seq')
    WHERE s.blocked AND s.id = ANY (ARRAY(
        SELECT (SELECT o.id FROM outbox.state_open o WHERE o.provider = $1 AND o.line = l.line
                ORDER BY o.blocked, o.id LIMIT 1)
        FROM unnest($2::text[]) l (line)))
    RETURNING s.id, s.job_id
)
INSERT INTO outbox.river_job (id, kind, queue, priority, args, tags)
SELECT p.job_id, 'reservation', 'first_' || $1, r.priority, outbox.job_args(p.id, $1, r.key), ARRAY[r.key]
FROM promoted p, LATERAL (SELECT key, priority FROM outbox.reservation WHERE id = p.id LIMIT 1) r
