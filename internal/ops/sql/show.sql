SELECT to_jsonb(r) || jsonb_build_object('at', now(), 'history', (
    SELECT jsonb_agg(h ORDER BY h.seq NULLS LAST, h.at) FROM outbox.history h
    WHERE h.provider = r.provider AND h.key = r.key))
FROM outbox.reservations r
WHERE r.key = @key AND (r.provider = @provider OR @provider = '')
ORDER BY r.provider
