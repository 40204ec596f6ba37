SELECT coalesce(string_agg(operation || ': ' || outcome, ', ' ORDER BY seq), 'none')
FROM outbox.history
WHERE key = $1 AND operation IN ('create', 'lookup', 'cancel')
