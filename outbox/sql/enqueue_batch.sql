SELECT to_json(ARRAY(
    SELECT outbox.enqueue(provider, key, payload::jsonb, subject => subject, run_at => run_at, deadline => deadline,
                          ordering_key => ordering_key, priority => priority, idempotency_key => idempotency_key,
                          traceparent => traceparent)
    FROM ROWS FROM (json_to_recordset($1::json) AS (
        provider text, key text, payload text, subject text, run_at timestamptz, deadline timestamptz,
        ordering_key text, priority int, idempotency_key text, traceparent text)) WITH ORDINALITY
    ORDER BY ordinality))
