-- $1 provider, $2 replica, $3 what happens to the write-back. In the arrays NULL stands for a zero value.
-- "= ANY (ARRAY[x])" allows no join but a lookup by index, and "IN ... IS TRUE" none but a hash.
WITH change AS (
    SELECT unnest($4::bigint[]) AS id, unnest($5::bigint[]) AS old_token, unnest($6::bigint[]) AS token,
           unnest($7::text[]) AS status, unnest($8::int[]) AS version, unnest($9::text[]) AS provider_ref,
           unnest($10::text[]) AS result, unnest($11::text[]) AS reason, unnest($12::text[]) AS review_reason,
           unnest($13::timestamptz[]) AS open_since, unnest($14::text[]) AS claim,
           unnest($15::timestamptz[]) AS claimed_at, unnest($16::timestamptz[]) AS claim_deadline,
           unnest($17::bigint[]) AS claim_fingerprint, unnest($18::int[]) AS attempts,
           unnest($19::timestamptz[]) AS last_attempt_at, unnest($20::timestamptz[]) AS sent_until,
           unnest($21::timestamptz[]) AS quiet_at, unnest($22::text[]) AS last_lookup,
           unnest($23::boolean[]) AS cancel_requested, unnest($24::timestamptz[]) AS settled_at,
           unnest($25::text[]) AS facts, unnest($26::int[]) AS new_events, unnest($27::text[]) AS next_operation,
           unnest($28::timestamptz[]) AS next_attempt_at, unnest($29::boolean[]) AS new_job,
           unnest($30::boolean[]) AS settled, unnest($31::text[]) AS left_status, unnest($32::float8[]) AS seconds
), saved AS (
    UPDATE outbox.state s
    SET token = c.token, status = c.status, version = c.version, provider_ref = c.provider_ref,
        result = CASE WHEN c.result::jsonb IS NOT NULL THEN c.result END, -- the view must be able to read it
        reason = c.reason, review_reason = c.review_reason, open_since = c.open_since,
        claim = c.claim, claimed_at = c.claimed_at, claim_deadline = c.claim_deadline,
        claim_fingerprint = c.claim_fingerprint, attempts = coalesce(c.attempts, 0),
        last_attempt_at = c.last_attempt_at, sent_until = c.sent_until, quiet_at = c.quiet_at,
        last_lookup = c.last_lookup, cancel_requested = c.cancel_requested IS TRUE, settled_at = c.settled_at,
        facts = c.facts::jsonb, events = s.events + coalesce(c.new_events, 0),
        next_operation = c.next_operation, next_attempt_at = c.next_attempt_at,
        job_id = CASE WHEN c.new_job THEN nextval('outbox.river_job_id_seq') ELSE s.job_id END,
        line = CASE WHEN c.status IN ('PENDING', 'UNKNOWN') THEN s.line END,
        blocked = s.blocked AND c.status IN ('PENDING', 'UNKNOWN'),
        -- Backdated, so that a row that only shared a batch with a bad one is tried before those known to fail.
        write_back_at = CASE $3::text WHEN 'untouched' THEN s.write_back_at WHEN 'owed' THEN now() - interval '1 year' END,
        write_back_failures = CASE $3 WHEN 'untouched' THEN s.write_back_failures END,
        write_back_error = CASE $3 WHEN 'untouched' THEN s.write_back_error END,
        closed = c.settled IS TRUE AND ($3 = 'now' OR $3 = 'untouched' AND s.write_back_at IS NULL)
    FROM change c
    WHERE s.id = ANY (ARRAY[c.id]) AND s.token = coalesce(c.old_token, 0)
      AND s.closed <= (c.left_status IS DISTINCT FROM 'PENDING') -- spares most a search among the closed
      AND (c.claim IS NULL OR NOT EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = c.id OFFSET 0))
    RETURNING s.id, s.token, s.status, s.attempts, s.job_id, s.next_operation, s.next_attempt_at,
              s.review_reason, s.restored, c.new_job, c.left_status, c.seconds
), job AS (
    INSERT INTO outbox.river_job (id, kind, queue, priority, args, tags, scheduled_at, state)
    SELECT s.job_id, 'reservation',
           CASE WHEN s.status = 'PENDING' AND s.attempts = 0 THEN 'first_'
                WHEN s.review_reason IS NOT NULL THEN 'reviews_'
                WHEN s.next_operation IN ('lookup', 'cancel') THEN s.next_operation || 's_' ELSE 'followup_' END || $1,
           r.priority, outbox.job_args(s.id, $1, r.key), ARRAY[r.key],
           greatest(s.next_attempt_at, now()), -- not before the queue's head
           outbox.job_state(s.next_attempt_at)
    FROM saved s, LATERAL (SELECT key, priority FROM outbox.reservation WHERE id = s.id LIMIT 1) r
    WHERE s.new_job
), event AS (
    INSERT INTO outbox.event (reservation_id, seq, at, operation, outcome, detail, actor, http_status, duration_ms)
    SELECT e.id, e.seq, e.at, e.operation, e.outcome, e.detail, e.actor, e.http_status, e.duration_ms
    FROM (SELECT unnest($33::bigint[]) AS token, unnest($34::bigint[]) AS id, unnest($35::int[]) AS seq,
                 unnest($36::timestamptz[]) AS at, unnest($37::text[]) AS operation, unnest($38::text[]) AS outcome,
                 unnest($39::text[]) AS detail, unnest($40::text[]) AS actor, unnest($41::int[]) AS http_status,
                 unnest($42::int[]) AS duration_ms) e
    WHERE e.token IN (SELECT token FROM saved) IS TRUE
    RETURNING reservation_id, seq
), forgotten AS (
    -- The history keeps its first 100 lines, its last 900, and every verdict.
    DELETE FROM outbox.event old USING event e
    WHERE e.seq > 1000 AND old.reservation_id = ANY (ARRAY[e.reservation_id]) AND old.seq = ANY (ARRAY[e.seq - 900])
      AND old.operation <> 'resolve'
), consumed AS (
    DELETE FROM outbox.request q USING unnest($43::bigint[], $44::bigint[], $45::bigint[]) c (token, reservation_id, id)
    WHERE c.token IN (SELECT token FROM saved) IS TRUE
      AND q.reservation_id = ANY (ARRAY[c.reservation_id]) AND q.id = ANY (ARRAY[c.id])
), tally AS (
    INSERT INTO outbox.tally AS t (minute, provider, status, replica, entered, exited, total_seconds)
    SELECT date_trunc('minute', now()), $1, move.status, $2, sum(move.entered), sum(move.exited), sum(move.seconds)
    FROM (SELECT status, left_status, count(*) AS moved, coalesce(sum(seconds), 0) AS seconds
          FROM saved WHERE left_status IS NOT NULL GROUP BY 1, 2) s,
         LATERAL (VALUES (s.status, s.moved, 0, s.seconds), (s.left_status, 0, s.moved, 0))
             move (status, entered, exited, seconds)
    WHERE move.status IN ('CONFIRMED', 'REJECTED', 'CANCELLED')
    GROUP BY move.status
    ON CONFLICT (minute, provider, status, replica) DO UPDATE
    SET entered = t.entered + excluded.entered, exited = t.exited + excluded.exited,
        total_seconds = t.total_seconds + excluded.total_seconds
)
SELECT array_agg(token), now(),
       set_config('outbox.changes', coalesce(array_agg(id) FILTER (WHERE $3 = 'now'), '{}')::text, true) ||
       set_config('outbox.tokens', coalesce(array_agg(token), '{}')::text, true) ||
       set_config('outbox.restored', (bool_or(restored) IS TRUE)::text, true) IS NULL
FROM saved
