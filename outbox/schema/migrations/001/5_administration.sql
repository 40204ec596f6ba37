CREATE FUNCTION outbox.register_provider(name text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- The name becomes part of a River queue's name.
    IF NOT coalesce(name COLLATE "C" ~ '^[a-z0-9]+([_-][a-z0-9]+)*$' AND length(name) <= 48, false) THEN
        PERFORM outbox.fail('OB005', format('%L cannot name a provider', left(name, 64)),
                            'Use up to 48 lower-case letters and digits, with single "-" or "_" between them.');
    END IF;
    INSERT INTO outbox.provider VALUES (name) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION outbox.set_paused(provider text, paused boolean, note text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT outbox.require_provider(provider), outbox.check_length('note', nullif(note, ''), 2000);
    UPDATE outbox.provider p SET paused = set_paused.paused WHERE p.name = set_paused.provider;
    INSERT INTO outbox.provider_event (provider, action, actor, note)
    VALUES (provider, CASE WHEN paused THEN 'pause' ELSE 'resume' END, outbox.actor(), nullif(note, ''));
END;

CREATE FUNCTION outbox.pause(provider text, note text = NULL)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN outbox.set_paused(provider, true, note);

CREATE FUNCTION outbox.resume(provider text, note text = NULL)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN outbox.set_paused(provider, false, note);

-- Drops the payload and result of those that are closed, and returns their ids. The key, status and
-- provider's id stay, so that the key can never book again.
CREATE FUNCTION outbox.forget(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    forgotten bigint[];
BEGIN
    -- The new token stops a worker that has read the result from writing it again.
    WITH closed AS (
        UPDATE outbox.state_closed s SET result = NULL, token = (random() * 1e18)::bigint
        WHERE s.id = ANY (ids) AND NOT EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id)
        RETURNING s.id
    )
    SELECT array_agg(id) INTO forgotten FROM closed;
    UPDATE outbox.reservation r
    SET payload = NULL, traceparent = NULL, payload_hash = outbox.payload_hash(r.idempotency_key, r.payload)
    WHERE r.id = ANY (forgotten) AND r.payload IS NOT NULL;
    RETURN forgotten;
END $$;

CREATE FUNCTION outbox.erase(provider text, key text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    target bigint := outbox.find(provider, key);
BEGIN
    IF outbox.forget(ARRAY[target]) IS NULL THEN
        PERFORM outbox.fail('OB006', format('%L is still open, and the relay needs its payload', key),
                            'Cancel it or let it settle, then erase it.');
    END IF;
    UPDATE outbox.event e SET detail = NULL WHERE e.reservation_id = target;
    WITH counted AS (
        UPDATE outbox.state_closed s SET events = s.events + 1, reason = NULL, facts = s.facts - 'cancel_reason'
        WHERE s.id = target RETURNING s.events
    )
    INSERT INTO outbox.event (reservation_id, seq, at, operation, outcome, actor)
    SELECT target, events, clock_timestamp(), 'erase', 'done', outbox.actor() FROM counted;
END $$;

CREATE FUNCTION outbox.prune(older_than interval, at_most int = 10000)
RETURNS int LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    candidate record;
    pruned    bigint[] := '{}';
BEGIN
    IF NOT coalesce(older_than >= interval '0' AND at_most > 0, false) THEN
        PERFORM outbox.fail('OB005', 'prune needs an age and a positive count',
                            'For example: outbox.prune(''90 days'').');
    END IF;
    -- Only what is not yet pruned has a first event, and ids grow with time. So the walk starts
    -- after what earlier runs pruned, and ends at the first reservation that is too young.
    FOR candidate IN
        SELECT e.reservation_id AS id,
               (SELECT r.created_at FROM outbox.reservation r WHERE r.id = e.reservation_id) AS created_at,
               (SELECT s.settled_at FROM outbox.state_closed s WHERE s.id = e.reservation_id
                AND NOT EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id)) AS settled_at
        FROM outbox.event e WHERE e.seq = 1 ORDER BY e.reservation_id
    LOOP
        EXIT WHEN candidate.created_at >= now() - older_than OR cardinality(pruned) = at_most;
        IF candidate.settled_at < now() - older_than THEN
            pruned := pruned || candidate.id;
        END IF;
    END LOOP;
    pruned := outbox.forget(pruned);
    DELETE FROM outbox.event e WHERE e.reservation_id = ANY (pruned);
    UPDATE outbox.state_closed s SET events = 0 WHERE s.id = ANY (pruned);
    RETURN coalesce(cardinality(pruned), 0);
END $$;
