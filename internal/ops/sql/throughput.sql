WITH span AS MATERIALIZED (
    SELECT step, date_bin(step, now(), 'epoch') - step * (@count::int - 1) AS first
    FROM make_interval(mins => @minutes::int) step
), settled AS MATERIALIZED (
    SELECT provider, date_bin((SELECT step FROM span), minute, 'epoch') AS start,
           sum(count) FILTER (WHERE status = 'CONFIRMED') AS confirmed,
           sum(count) FILTER (WHERE status = 'REJECTED') AS rejected,
           sum(count) FILTER (WHERE status = 'CANCELLED') AS cancelled,
           sum(total_seconds) FILTER (WHERE status <> 'CANCELLED')
               / nullif(sum(count) FILTER (WHERE status <> 'CANCELLED'), 0) AS mean_seconds
    FROM outbox.throughput
    WHERE minute >= date_bin(make_interval(mins => @minutes::int), now(), 'epoch')
                    - make_interval(mins => @minutes::int * (@count::int - 1))
    GROUP BY 1, 2
)
SELECT p.name AS provider, g.start, coalesce(confirmed, 0)::bigint AS confirmed, coalesce(rejected, 0)::bigint AS rejected,
       coalesce(cancelled, 0)::bigint AS cancelled, coalesce(mean_seconds, 0) AS mean_seconds
FROM unnest(ARRAY(SELECT name FROM outbox.providers)) p (name)
CROSS JOIN unnest(ARRAY(SELECT generate_series(first, now(), step) FROM span)) g (start)
LEFT JOIN settled s ON s.provider = p.name AND s.start = g.start
ORDER BY g.start
