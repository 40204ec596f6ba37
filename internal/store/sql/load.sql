-- Each LIMIT 1 keeps its lookup a lookup, and spares an open row the search among the closed.
SELECT w.position, s.id, r.key, r.subject, r.idempotency_key, coalesce(r.ordering_key, ''), coalesce(r.traceparent, ''),
       CASE WHEN s.job_id = w.job_id AND octet_length(r.payload) <= 16384 THEN r.payload END, r.created_at, r.run_at,
       s.token, s.events, coalesce(s.job_id, 0), coalesce(s.next_operation, ''), s.next_attempt_at,
       s.status, s.version, coalesce(s.provider_ref, ''), coalesce(s.result, ''), coalesce(s.reason, ''),
       coalesce(s.review_reason, ''), s.deadline, s.open_since, s.blocked,
       coalesce(s.claim, ''), s.claimed_at, s.claim_deadline, coalesce(s.claim_fingerprint, 0),
       s.attempts, s.last_attempt_at, s.sent_until, coalesce(s.last_lookup, ''),
       s.cancel_requested, s.restored, s.settled_at, s.facts::text,
       CASE WHEN s.next_attempt_at IS NULL OR s.job_id = w.job_id THEN ''
            ELSE coalesce((SELECT CASE WHEN j.finalized_at IS NULL THEN '' ELSE j.state::text END
                           FROM outbox.river_job j WHERE j.id = s.job_id), 'deleted')
       END,
       CASE WHEN EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id OFFSET 0) THEN
           (SELECT json_agg(q)::text
            FROM (SELECT * FROM outbox.request WHERE reservation_id = s.id ORDER BY id LIMIT 100) q)
       END
FROM unnest($1::text[], $2::bigint[], $3::bigint[]) WITH ORDINALITY w (provider, id, job_id, position),
     LATERAL (SELECT * FROM outbox.state WHERE id = w.id LIMIT 1) s,
     LATERAL (SELECT * FROM outbox.reservation WHERE id = w.id LIMIT 1) r
WHERE s.provider = w.provider
