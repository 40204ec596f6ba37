-- This only picks candidates. The rules decide what happens to each.
WITH page AS MATERIALIZED (
    SELECT s.id, s.provider, CASE
        WHEN s.provider <> ALL ($3::text[]) THEN false
        WHEN s.next_attempt_at IS NOT NULL
             AND (SELECT j.finalized_at IS NULL FROM outbox.river_job j WHERE j.id = s.job_id) IS NOT TRUE THEN true
        WHEN s.claim IS NOT NULL THEN false
        WHEN s.status = 'PENDING' AND s.deadline <= now() THEN true
        WHEN s.blocked THEN s.id = (SELECT o.id FROM outbox.state_open o WHERE o.provider = s.provider AND o.line = s.line
                                    ORDER BY o.blocked, o.id LIMIT 1)
        ELSE s.review_reason IS NULL AND s.settled_at IS NULL
             AND s.open_since + ($4::interval[])[array_position($3, s.provider)] <= now()
    END AS neglected
    FROM outbox.state_open s WHERE s.id > $1 ORDER BY s.id LIMIT $2
), found AS (
    SELECT id, provider FROM page WHERE neglected
    UNION
    (SELECT r.id, r.provider
     FROM outbox.request q, LATERAL (SELECT id, provider FROM outbox.reservation WHERE id = q.reservation_id LIMIT 1) r
     WHERE $1 = 0 AND q.at < now() - interval '5 seconds' AND r.provider = ANY ($3) LIMIT $2)
)
SELECT (SELECT CASE WHEN count(*) = $2 THEN max(id) ELSE 0 END FROM page), array_agg(provider), array_agg(id) FROM found
