SELECT provider, key, subject, status, version, coalesce(provider_ref, ''), result, coalesce(reason, ''),
       coalesce(review_reason, ''), idempotency_key, attempts, created_at, settled_at, cancel_requested,
       request_waiting, write_back_owed, explanation, next_step
FROM outbox.reservations
WHERE provider = $1::text AND key = $2::text
