SELECT s.token, s.id, (SELECT r.subject FROM outbox.reservation r WHERE r.id = s.id), s.status,
       coalesce(s.provider_ref, ''), s.restored
FROM outbox.state_open s WHERE s.provider = $1 AND s.write_back_at <= now()
ORDER BY s.write_back_at LIMIT $2
