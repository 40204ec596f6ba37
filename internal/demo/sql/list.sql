SELECT o.id, o.status, coalesce(o.reservation_id, ''),
       EXISTS (SELECT FROM outbox.reservations r WHERE r.key = o.id AND r.review_reason IS NOT NULL)
FROM orders o
ORDER BY o.id
