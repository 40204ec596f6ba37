SELECT count(outbox.enqueue('hotel' || n % greatest(@providers::int, 1), id, payload,
                            ordering_key => 'guest-' || n % nullif(@orderings::int, 0)))
FROM place_orders(@first, @last, @padding)
