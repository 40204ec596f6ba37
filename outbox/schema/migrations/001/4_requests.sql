CREATE FUNCTION outbox.find(provider text, key text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    id bigint := (SELECT r.id FROM outbox.reservation r
                  WHERE r.key = find.key COLLATE "C" AND r.provider = find.provider COLLATE "C");
BEGIN
    IF id IS NULL THEN
        PERFORM outbox.require_provider(provider);
        PERFORM outbox.fail('OB004', format('%s has no reservation with key %L', provider, left(key, 255)),
                            'Pass the key that was given to outbox.enqueue, once that has committed.');
    END IF;
    RETURN id;
END $$;

-- Only inserts, so a caller that keeps its transaction open holds no lock that the relay needs.
CREATE FUNCTION outbox.submit(reservation_id bigint, kind text, actor text, note text, details jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    queue text;
BEGIN
    INSERT INTO outbox.request (reservation_id, kind, actor, note, details)
    VALUES (reservation_id, kind, actor, note, details);
    INSERT INTO outbox.river_job AS j (kind, queue, args, tags)
    SELECT 'request', 'requests_' || r.provider, outbox.job_args(r.id, r.provider, r.key), ARRAY[r.key]
    FROM outbox.reservation r WHERE r.id = reservation_id
    RETURNING j.queue INTO queue;
    IF outbox.may_notify(queue) THEN
        PERFORM pg_notify('outbox.river_insert', '{"queue":"' || queue || '"}');
    END IF;
END $$;

CREATE FUNCTION outbox.cancel(provider text, key text, reason text = NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    target bigint := outbox.find(provider, key);
BEGIN
    PERFORM outbox.check_length('reason', nullif(reason, ''), 2000),
            outbox.submit(target, 'cancel', outbox.actor(), nullif(reason, ''), NULL);
    RETURN (SELECT s.status FROM outbox.state s WHERE s.id = target);
END $$;

CREATE FUNCTION outbox.resolve(provider text, key text, verdict text, note text, provider_ref text = NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    target bigint := outbox.find(provider, key);
    seen   record;
BEGIN
    verdict := lower(btrim(verdict));
    provider_ref := nullif(btrim(provider_ref), '');
    SELECT r.status, r.version, r.attempts, r.quiet_at, r.call_in_flight, r.verdicts INTO seen
    FROM outbox.reservations r WHERE r.id = target;

    PERFORM outbox.check_length('note', nullif(note, ''), 2000), outbox.check_length('provider_ref', provider_ref, 512),
    CASE
        WHEN verdict IS NULL OR verdict NOT IN ('confirmed', 'absent', 'resend', 'resume') THEN outbox.fail('OB005',
            format('unknown verdict %L', left(verdict, 64)), 'Pass confirmed, absent, resend or resume.')
        WHEN coalesce(note, '') COLLATE "C" !~ '\S' THEN outbox.fail('OB005', 'a verdict needs a note',
            'Say how you know. The note is kept in the history.')
        WHEN provider_ref IS NOT NULL AND verdict <> 'confirmed' THEN outbox.fail('OB005',
            'provider_ref goes only with the verdict confirmed', 'Leave it out.')
        WHEN seen.call_in_flight IN ('create', 'cancel') THEN outbox.fail('OB006',
            format('a %s call for %L is under way', seen.call_in_flight, key), 'Try again when it has ended.')
        WHEN verdict <> ALL (seen.verdicts) THEN outbox.fail('OB007',
            format('the verdict %s does not fit %L, which is %s', verdict, key, seen.status),
            coalesce('These fit: ' || nullif(array_to_string(seen.verdicts, ', '), '') || '.',
                     'It needs no verdict. To undo it, cancel it.'))
        WHEN seen.quiet_at > clock_timestamp()
             AND (verdict IN ('absent', 'resend') OR verdict = 'confirmed' AND seen.status = 'CANCELLING')
            THEN outbox.fail('OB006', format('a call for %L may take effect until %s', key, seen.quiet_at),
                             'Look at the provider after that time, then give the verdict.')
    END;

    PERFORM outbox.submit(target, 'resolve', outbox.actor(), note, jsonb_build_object(
        'verdict', verdict, 'ref', provider_ref, 'seen_version', seen.version, 'seen_attempts', seen.attempts));
    RETURN seen.status;
END $$;
