-- Fills an empty schema as a month of traffic and a bad last hour would, without a relay. The sizes
-- come from the settings seed.total and seed.open. Reservation N has the key o-N.
--
-- The newest are open, as are a few of any age. Of the open ones 90% are PENDING, 7% UNKNOWN,
-- 2% in review and 1% owe a write-back. Provider "rare" has one reservation in 100,000.
SELECT outbox.register_provider(name) FROM unnest('{hotel,payments,rare}'::text[]) name;

CREATE TEMP VIEW seed AS
SELECT id, open, created_at,
       CASE WHEN id % 100000 = 7 THEN 'rare' WHEN id % 3 = 0 THEN 'payments' ELSE 'hotel' END AS provider,
       CASE WHEN NOT open THEN CASE WHEN die < 3 THEN 'REJECTED' WHEN die < 5 THEN 'CANCELLED' ELSE 'CONFIRMED' END
            WHEN die < 9 THEN 'UNKNOWN' WHEN die < 10 THEN 'CONFIRMED' ELSE 'PENDING' END AS status,
       open AND die < 2 AS review
FROM (SELECT id, abs(hashint8(id) % 100) AS die,
             id > total - recent OR (id % 100 = 1 AND id <= (open - recent) * 100) AS open,
             now() - CASE WHEN id > total - recent THEN interval '1 hour' * ((total - id)::float8 / recent)
                          ELSE interval '1 hour' + interval '720 hours' * ((total - id)::float8 / total) END AS created_at
      FROM (SELECT current_setting('seed.total')::bigint AS total, current_setting('seed.open')::bigint AS open,
                   current_setting('seed.open')::bigint * 99 / 100 AS recent) sizes,
           generate_series(1, total) id) numbered;

INSERT INTO outbox.reservation (id, created_at, priority, key_was_given, provider, key, subject, idempotency_key, actor, payload)
OVERRIDING SYSTEM VALUE
SELECT id, created_at, 2, false, provider, 'o-' || id, 'order-' || id, md5(id::text)::uuid, 'shop', '{"room": "12", "nights": 2}'
FROM seed;

INSERT INTO outbox.state (id, closed, job_id, provider, status, open_since, blocked, attempts, events, version, provider_ref,
                          settled_at, review_reason, write_back_at, write_back_error, next_operation, next_attempt_at)
SELECT id, NOT open, id, provider, status, created_at, false,
       (status <> 'PENDING')::int, (status <> 'PENDING')::int, 1 + (status <> 'PENDING')::int,
       CASE WHEN status = 'CONFIRMED' THEN 'ref-' || id END,
       CASE WHEN status NOT IN ('PENDING', 'UNKNOWN') THEN created_at + interval '80 ms' END,
       CASE WHEN review THEN 'unresolved' END,
       CASE WHEN open AND status = 'CONFIRMED' THEN now() END,
       CASE WHEN open AND status = 'CONFIRMED' THEN 'no row matched' END,
       CASE WHEN status IN ('PENDING', 'UNKNOWN') AND NOT review THEN 'create' END,
       CASE WHEN status IN ('PENDING', 'UNKNOWN') AND NOT review THEN created_at END
FROM seed;

INSERT INTO outbox.event (reservation_id, seq, at, operation, outcome, http_status, duration_ms)
SELECT id, 1, created_at + interval '80 ms', 'create', lower(status), 201, 78 FROM seed WHERE status <> 'PENDING';

INSERT INTO outbox.river_job (id, kind, queue, priority, args, tags, scheduled_at, state)
SELECT id, 'reservation', 'first_' || provider, 2, outbox.job_args(id, provider, 'o-' || id), ARRAY['o-' || id],
       created_at, 'available'
FROM seed WHERE status IN ('PENDING', 'UNKNOWN') AND NOT review;

INSERT INTO outbox.tally (minute, provider, status, replica, entered, exited, total_seconds)
SELECT CASE WHEN created_at > now() - interval '25 hours' THEN date_trunc('minute', created_at) ELSE 'epoch' END,
       provider, status, 'replica-' || id % 4, count(*), 0, count(*) * 0.08
FROM seed WHERE status NOT IN ('PENDING', 'UNKNOWN') GROUP BY 1, 2, 3, 4;

SELECT setval('outbox.reservation_id_seq', current_setting('seed.total')::bigint),
       setval('outbox.river_job_id_seq', current_setting('seed.total')::bigint);
DROP VIEW seed;
ANALYZE;
