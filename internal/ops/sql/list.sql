SELECT p.id, p.scanned, CASE WHEN p.matches THEN (
    SELECT row_to_json(shown) FROM (
        SELECT id, provider, key, subject, status, version, attempts, provider_ref, reason, review_reason, open,
               cancel_requested, request_waiting, call_in_flight, write_back_owed, write_back_error, blocked_by,
               explanation, next_step, verdicts, created_at, last_attempt_at, next_attempt_at, quiet_at, settled_at
        FROM outbox.reservations r WHERE r.id = p.id) shown)
    END AS reservation
FROM outbox.page(nullif(@provider, ''), nullif(@status, ''), nullif(@review_reason, ''), @open, @review, @owed,
                 make_interval(secs => nullif(@older_than::float8, 0)), @ids::bigint[], nullif(@search, ''),
                 @oldest_first, nullif(@after::bigint, 0), @page_size, @scan_limit) p
