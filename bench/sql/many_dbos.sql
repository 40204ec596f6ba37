SELECT count(dbos.enqueue_workflow('book', 'orders', ARRAY[json_build_object('order', id, 'payload', payload)], workflow_id => id))
FROM place_orders(@first, @last, @padding)
