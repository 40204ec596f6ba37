-- Arguments bring their own collation, so each comparison with a column names "C". Functions that look
-- rows up turn off enable_seqscan, or a plan made while a table was small would be kept as it grows.

-- Who is acting: the login role, and whoever a trusted tool names in the setting outbox.actor.
CREATE FUNCTION outbox.actor() RETURNS text LANGUAGE sql STABLE
RETURN coalesce(left(nullif(current_setting('outbox.actor', true), ''), 255) || ' via ', '') || session_user;

CREATE FUNCTION outbox.fail(code text, message text, hint text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = code, MESSAGE = 'outbox: ' || message, HINT = hint;
END $$;

CREATE FUNCTION outbox.require_provider(name text) RETURNS void LANGUAGE sql
RETURN (SELECT outbox.fail('OB001', format('unknown provider %L', left(name, 64)),
                           'Add it to relay.yaml and run "outbox-relay migrate", or call outbox.register_provider.')
        WHERE NOT EXISTS (SELECT FROM outbox.provider p WHERE p.name = require_provider.name));

-- Whether this transaction should wake the relay when it commits.
-- Postgres commits notifying transactions one at a time, so only one in each 50 ms of start times
-- holds the right at once; the relay polls quickly after any work and so finds the others. A long
-- transaction silences only those that began beside it. A notifying transaction cannot be prepared.
CREATE FUNCTION outbox.may_notify(queue text) RETURNS boolean LANGUAGE sql VOLATILE
RETURN CASE WHEN current_setting('max_prepared_transactions') = '0'
            THEN pg_try_advisory_xact_lock(hashtextextended(queue, (date_part('epoch', now()) * 20)::bigint))
       END;

-- A job that is due soon is found by polling. A later one waits for River's scheduler, which
-- keeps it out of the fetching index but stops while a dead leader is being replaced.
CREATE FUNCTION outbox.job_state(due timestamptz) RETURNS outbox.river_job_state LANGUAGE sql STABLE
RETURN CASE WHEN due > now() + interval '30 seconds' THEN 'scheduled' ELSE 'available' END::outbox.river_job_state;

CREATE FUNCTION outbox.job_args(id bigint, provider text, key text) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('id', id, 'provider', provider, 'key', key);

CREATE FUNCTION outbox.check_length(name text, value text, most int) RETURNS void LANGUAGE sql
RETURN CASE
    WHEN value = '' THEN outbox.fail('OB005', name || ' is empty', 'Pass some text.')
    WHEN length(value) > most THEN outbox.fail('OB003',
        format('%s has %s characters, and the limit is %s', name, length(value), most), 'Shorten it.')
END;

-- Says what is wrong with the arguments that enqueue has refused.
CREATE FUNCTION outbox.refuse_arguments(key text, payload jsonb, subject text, ordering_key text, idempotency_key text,
                                        priority int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox.check_length('key', key, 255), outbox.check_length('subject', subject, 255),
            outbox.check_length('ordering_key', ordering_key, 255),
            outbox.check_length('idempotency_key', idempotency_key, 255);
    PERFORM CASE
        WHEN key IS NULL THEN outbox.fail('OB005', 'key is null', 'Pass a key that names this attempt to book.')
        WHEN payload IS NULL THEN outbox.fail('OB005', 'payload is null', 'Pass ''{}'' if there is nothing to send.')
        WHEN priority NOT BETWEEN 1 AND 4 THEN outbox.fail('OB005', format('priority is %s', priority),
            'Pass 1 (first) to 4 (last).')
        WHEN idempotency_key COLLATE "C" ~ '^ |[^ -~]| $' THEN outbox.fail('OB005',
            'idempotency_key would not survive in an HTTP header', 'Use printable ASCII, with no space at either end.')
        WHEN octet_length(payload::text) > 1048576 THEN outbox.fail('OB003',
            format('payload has %s bytes, and the limit is 1048576', octet_length(payload::text)),
            'Send a reference to large content instead.')
        WHEN payload @? 'strict $.**{65}' THEN outbox.fail('OB003', 'payload is nested deeper than 64 levels',
            'Flatten it.')
        ELSE outbox.fail('OB005', 'run_at or deadline is not a time in the years 1 to 9999', 'Pass NULL for none.')
    END;
END $$;

-- jsonb holds 1e100000 in a few bytes, so printing a small payload could take gigabytes.
CREATE FUNCTION outbox.large_payload_text(payload jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (
            SELECT sum(length(number::text)) OVER (ROWS UNBOUNDED PRECEDING) AS digits
            FROM jsonb_path_query(payload,
                'strict $.** ? (@.type() == "number") .abs() ? (@ > 1e30 || @ < 1e-30)') number) so_far
        WHERE digits > 1048576
    ) THEN
        PERFORM outbox.fail('OB003', 'payload''s numbers have over 1048576 digits when written out', 'Send them as strings.');
    END IF;
    RETURN payload::text;
END $$;

-- What enqueue answers when it has inserted nothing: the status of a true repeat, or an error.
CREATE FUNCTION outbox.repeat_status(provider text, key text, payload jsonb, idempotency_key text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
    existing record;
BEGIN
    -- This statement's snapshot includes the transaction that the insert waited for.
    SELECT (SELECT s.status FROM outbox.state s WHERE s.id = r.id) AS status,
           coalesce(r.payload::jsonb = payload,
                    r.payload_hash = outbox.payload_hash(r.idempotency_key, payload::text COLLATE "C")) AS same
    INTO existing FROM outbox.reservation r WHERE r.key = key COLLATE "C" AND r.provider = provider COLLATE "C";
    IF NOT FOUND THEN
        PERFORM outbox.require_provider(provider);
        PERFORM outbox.fail('OB002', format('idempotency_key %L belongs to another key', idempotency_key),
                            'Leave idempotency_key out, and a random one is made.');
    ELSIF NOT existing.same THEN
        PERFORM outbox.fail('OB002', format('key %L was enqueued for %s with another payload', key, provider),
                            'A key names one attempt to book. Use a new key, and pass the old one as subject.');
    END IF;
    RETURN existing.status;
END $$;

CREATE FUNCTION outbox.enqueue(
    provider text, key text, payload jsonb,
    subject text = NULL, run_at timestamptz = NULL, deadline timestamptz = NULL,
    ordering_key text = NULL, priority int = 2, idempotency_key text = NULL, traceparent text = NULL
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    body     text := CASE WHEN pg_column_size(payload) > 2048 OR pg_column_compression(payload) IS NOT NULL
                          THEN outbox.large_payload_text(payload) ELSE payload::text END;
    -- One that must wait for its turn gets a job that only asks for the turn.
    ordered  boolean := ordering_key IS NOT NULL;
    queue    text := CASE WHEN ordered THEN 'requests_' ELSE 'first_' END || provider;
    due      timestamptz := CASE WHEN ordered OR run_at IS NULL THEN now()
                                 ELSE greatest(now(), least(run_at, deadline)) END;
    id       bigint;
    job_id   bigint;
BEGIN
    IF key IS NULL OR body IS NULL OR '' IN (key, subject, ordering_key, idempotency_key)
       OR greatest(length(key), length(subject), length(ordering_key), length(idempotency_key)) > 255
       OR idempotency_key COLLATE "C" ~ '^ |[^ -~]| $'
       OR priority NOT BETWEEN 1 AND 4 OR octet_length(body) > 1048576
       OR octet_length(body) > 128 AND payload @? 'strict $.**{65}'
       OR least(run_at, deadline) < '0001-01-02Z' OR greatest(run_at, deadline) > '9999-12-31Z' THEN
        PERFORM outbox.refuse_arguments(key, payload, subject, ordering_key, idempotency_key, priority);
    END IF;

    INSERT INTO outbox.reservation AS r (created_at, run_at, priority, key_was_given, provider, key, subject,
                                         idempotency_key, ordering_key, traceparent, actor, payload)
    SELECT clock_timestamp(), run_at, coalesce(priority, 2), idempotency_key IS NOT NULL, provider, key,
           coalesce(subject, key), coalesce(idempotency_key, gen_random_uuid()::text), ordering_key,
           -- A broken trace must not fail an order.
           CASE WHEN traceparent COLLATE "C" ~ '^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$'
                THEN traceparent END,
           outbox.actor(), body
    FROM outbox.provider p WHERE p.name = provider COLLATE "C"
    ON CONFLICT DO NOTHING
    RETURNING r.id, r.priority INTO id, priority;
    IF NOT FOUND THEN
        RETURN outbox.repeat_status(provider, key, payload, idempotency_key);
    END IF;

    -- Three plain inserts cost less to start than one statement that joins them.
    INSERT INTO outbox.river_job AS j (kind, queue, priority, args, tags, scheduled_at, state)
    VALUES (CASE WHEN ordered THEN 'request' ELSE 'reservation' END, queue, priority,
            outbox.job_args(id, provider, key), ARRAY[key], due, outbox.job_state(due))
    RETURNING j.id INTO job_id;
    INSERT INTO outbox.state_open (id, job_id, provider, open_since, deadline, blocked, line,
                                   next_operation, next_attempt_at)
    VALUES (id, job_id, provider, greatest(now(), run_at), deadline, ordered, ordering_key,
            CASE WHEN NOT ordered THEN 'create' END, CASE WHEN NOT ordered THEN due END);

    IF outbox.may_notify(queue) THEN
        PERFORM pg_notify('outbox.river_insert', '{"queue":"' || queue || '"}');
    END IF;
    RETURN 'PENDING';
END $$;

-- What is kept of an erased payload, so that enqueue still tells a repeat from a conflict.
CREATE FUNCTION outbox.payload_hash(salt text, payload text) RETURNS bytea LANGUAGE sql STABLE
RETURN sha256(convert_to(salt || payload, 'UTF8'));
