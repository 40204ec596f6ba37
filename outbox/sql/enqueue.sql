SELECT outbox.enqueue($1::text, $2::text, $3::jsonb, subject => $4::text, run_at => $5::timestamptz,
                      deadline => $6::timestamptz, ordering_key => $7::text, priority => $8::int,
                      idempotency_key => $9::text, traceparent => $10::text)
