CREATE VIEW outbox.reservations AS
SELECT r.provider, r.key, r.subject, s.status, s.version, s.provider_ref, s.result::jsonb, s.reason, s.review_reason,
       r.idempotency_key, s.attempts, r.created_at, s.last_attempt_at, s.next_attempt_at, s.quiet_at, s.settled_at,
       CASE WHEN s.blocked THEN (
           SELECT head.key
           FROM (SELECT id FROM outbox.state_open o
                 WHERE o.provider = s.provider AND o.line = s.line ORDER BY o.blocked, o.id LIMIT 1) first
           JOIN outbox.reservation head USING (id)
           WHERE head.id <> s.id)
       END AS blocked_by,
       coalesce(s.settled_at, now()) - r.created_at AS age,
       s.last_lookup,
       s.cancel_requested OR EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id AND q.kind = 'cancel')
           AS cancel_requested,
       EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id) AS request_waiting,
       s.claim AS call_in_flight,
       s.write_back_at IS NOT NULL AS write_back_owed,
       s.write_back_error,
       CASE s.review_reason
           WHEN 'unresolved' THEN 'A call may have booked it, and no safe call can find out.'
           WHEN 'window_passed' THEN 'A call may have booked it, and the provider may have forgotten the key, so a repeat could book it twice.'
           WHEN 'request_changed' THEN 'A call may have booked it, and the configuration has changed since, so a repeat would be another request.'
           WHEN 'duplicate' THEN 'The provider says that it has seen this key, but no lookup found the booking.'
           WHEN 'restored' THEN 'The database lost commits, so it may have been booked since. No lookup found it.'
           WHEN 'repeat_forbidden' THEN 'The provider''s answer forbids sending the call again.'
           WHEN 'overdue' THEN 'It has been open for longer than review_after.'
           WHEN 'job_lost' THEN 'Its job was cancelled, deleted or discarded.'
           WHEN 'invalid_request' THEN 'No request can be built for it.'
           WHEN 'cannot_cancel' THEN 'It is booked and a cancel was asked for, but this provider has no cancel operation.'
           WHEN 'cancel_refused' THEN 'The provider refused to cancel it.'
           WHEN 'provider_answer' THEN 'The provider gave an answer that needs a person.'
           WHEN 'unrecorded_booking' THEN 'An answer shows a booking that was never recorded here.'
           WHEN 'unrecorded_cancel' THEN 'A late answer says that the booking was cancelled.'
           ELSE CASE s.status
               WHEN 'PENDING' THEN 'No finished call has booked it.'
               WHEN 'UNKNOWN' THEN 'A call may have booked it, and there is no proof yet.'
               WHEN 'CONFIRMED' THEN 'The provider holds the booking.'
               WHEN 'CANCELLING' THEN 'It was booked, and a cancel may have taken effect.'
               WHEN 'REJECTED' THEN 'The provider refused it and holds nothing.'
               WHEN 'CANCELLED' THEN 'It was withdrawn, expired or undone, and the provider holds nothing.'
           END
       END || coalesce(' (' || s.reason || ')', '') AS explanation,
       CASE
           WHEN s.claim IS NULL AND EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id)
               THEN 'The relay will apply the request that is waiting.'
           WHEN s.review_reason IS NOT NULL AND s.next_operation = 'lookup'
               THEN 'A person must give a verdict, unless a further lookup settles it.'
           WHEN s.review_reason IS NOT NULL THEN 'A person must give a verdict.'
           WHEN s.claim IS NOT NULL THEN 'A ' || s.claim || ' call is under way.'
           WHEN s.blocked THEN 'It waits for an earlier reservation with its ordering key.'
           WHEN s.next_attempt_at IS NOT NULL AND (SELECT paused FROM outbox.provider p WHERE p.name = s.provider)
               THEN 'It waits until the provider is resumed.'
           WHEN s.next_operation = 'create' AND s.attempts = 0 THEN 'The relay will book it.'
           WHEN s.next_operation = 'create' THEN 'The relay will send it again under the same key.'
           WHEN s.next_operation = 'lookup' THEN 'The relay will look it up.'
           WHEN s.next_operation = 'cancel' THEN 'The relay will cancel it.'
           WHEN s.next_attempt_at IS NOT NULL THEN 'It will expire or go to review before another call is due.'
           WHEN s.write_back_at IS NOT NULL THEN 'The relay will try the write-back again.'
           ELSE 'Nothing is left to do.'
       END AS next_step,
       -- The verdicts that fit. outbox.resolve accepts no other.
       array_remove(ARRAY[
           CASE WHEN s.review_reason IS NOT NULL OR s.status IN ('UNKNOWN', 'CANCELLING') THEN 'confirmed' END,
           CASE WHEN s.review_reason IS NOT NULL OR s.status IN ('UNKNOWN', 'CANCELLING') THEN 'absent' END,
           CASE WHEN (s.status = 'UNKNOWN' OR s.status = 'PENDING' AND s.review_reason <> 'unrecorded_booking')
                     AND NOT s.cancel_requested AND coalesce(s.deadline > now(), true) THEN 'resend' END,
           CASE WHEN s.review_reason IS NOT NULL AND (s.status IN ('UNKNOWN', 'CANCELLING')
                     OR s.review_reason NOT IN ('unrecorded_booking', 'unrecorded_cancel')) THEN 'resume' END
       ], NULL) AS verdicts,
       r.payload::jsonb AS payload, r.run_at, s.deadline, r.ordering_key, r.priority, r.traceparent,
       NOT s.closed AS open, s.job_id, s.id
FROM outbox.state s
JOIN outbox.reservation r USING (id);

CREATE VIEW outbox.history AS
SELECT r.provider, r.key, h.at, h.operation, h.outcome, h.http_status, h.duration_ms, h.detail, h.actor, h.seq
FROM outbox.reservation r
CROSS JOIN LATERAL (
    SELECT r.created_at AS at, 'enqueue' AS operation, 'accepted' AS outcome, NULL::int AS http_status,
           NULL::int AS duration_ms, NULL AS detail, r.actor, 0 AS seq
    UNION ALL
    SELECT e.at, e.operation, e.outcome, e.http_status, e.duration_ms, e.detail, coalesce(e.actor, 'relay'), e.seq
    FROM outbox.event e WHERE e.reservation_id = r.id
    UNION ALL
    SELECT q.at, CASE q.kind WHEN 'cancel' THEN 'cancel_request' WHEN 'late' THEN 'late_answer' ELSE q.kind END,
           'waiting', NULL, NULL, q.note, coalesce(q.actor, 'relay'), NULL
    FROM outbox.request q WHERE q.reservation_id = r.id
) h;
