SELECT dbos.enqueue_workflow('book', 'orders', ARRAY[json_build_object('order', $1::text, 'payload', $2::jsonb)], workflow_id => $1)
