WITH page AS (
    SELECT id, provider FROM outbox.state_open WHERE id > $1 ORDER BY id LIMIT $2
), found AS (
    SELECT id, provider FROM page
    UNION
    SELECT s.id, s.provider
    FROM outbox.request q, LATERAL (SELECT id, provider FROM outbox.state_closed WHERE id = q.reservation_id LIMIT 1) s
    WHERE $1 = 0
), marked AS (
    UPDATE outbox.state SET restored = true WHERE id = ANY (ARRAY(SELECT id FROM found))
)
SELECT (SELECT CASE WHEN count(*) = $2 THEN max(id) ELSE 0 END FROM page), array_agg(provider), array_agg(id) FROM found
