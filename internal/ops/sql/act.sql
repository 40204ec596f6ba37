-- Returns each target's status, or null for one that is no longer as it was seen.
SELECT CASE
    WHEN t.version <> 0 AND NOT (
        SELECT r.version = t.version AND (@verdict = '' OR r.attempts = t.attempts)
        FROM outbox.reservations r WHERE r.provider = t.provider AND r.key = t.key) THEN NULL
    WHEN @verdict = '' THEN outbox.cancel(t.provider, t.key, @note)
    ELSE outbox.resolve(t.provider, t.key, @verdict, @note, @ref)
END
FROM unnest(@providers::text[], @keys::text[], @versions::int[], @attempts::int[])
     WITH ORDINALITY t (provider, key, version, attempts, position)
WHERE (SELECT set_config('outbox.actor', @actor, true)) IS NOT NULL
ORDER BY t.position
