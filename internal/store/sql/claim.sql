-- What save.sql does for a change that is only a claim, at half the cost.
WITH saved AS (
    UPDATE outbox.state_open s
    SET token = c.token, claim = c.op, claimed_at = c.at, claim_deadline = c.deadline, claim_fingerprint = c.fingerprint,
        attempts = coalesce(c.attempts, 0), last_attempt_at = c.last_attempt_at, quiet_at = c.quiet_at,
        facts = c.facts::jsonb, next_operation = c.op, next_attempt_at = c.at
    FROM (SELECT unnest($1::bigint[]) AS id, unnest($2::bigint[]) AS old_token, unnest($3::bigint[]) AS token,
                 unnest($4::text[]) AS op, unnest($5::timestamptz[]) AS at, unnest($6::timestamptz[]) AS deadline,
                 unnest($7::bigint[]) AS fingerprint, unnest($8::int[]) AS attempts,
                 unnest($9::timestamptz[]) AS last_attempt_at, unnest($10::timestamptz[]) AS quiet_at,
                 unnest($11::text[]) AS facts) c
    WHERE s.id = ANY (ARRAY[c.id]) AND s.token = coalesce(c.old_token, 0)
      AND NOT EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = c.id OFFSET 0)
    RETURNING s.token
)
SELECT array_agg(token), now(), NULL FROM saved
