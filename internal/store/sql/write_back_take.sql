-- Takes those of the ids $1 that still have their token in $2. The row's lock keeps a newer status from
-- being written before this one.
WITH taken AS (
    UPDATE outbox.state s
    SET write_back_at = NULL, write_back_error = NULL,
        closed = s.settled_at IS NOT NULL AND s.review_reason IS NULL AND s.claim IS NULL
    WHERE s.id = ANY (ARRAY(SELECT id FROM outbox.state_open
                            WHERE id = ANY ($1) AND token = ANY ($2) AND coalesce(write_back_at <= now(), false)
                            FOR UPDATE SKIP LOCKED))
    RETURNING s.id, s.token, s.restored
)
SELECT count(*), set_config('outbox.changes', coalesce(array_agg(id), '{}')::text, true) ||
                 set_config('outbox.tokens', coalesce(array_agg(token), '{}')::text, true) ||
                 set_config('outbox.restored', (bool_or(restored) IS TRUE)::text, true) IS NULL
FROM taken
