-- Bytes that stay until they are pruned, and bytes of jobs, which River deletes after a day.
SELECT pg_total_relation_size('outbox.reservation') + pg_total_relation_size('outbox.state_closed')
       + pg_total_relation_size('outbox.event'),
       pg_total_relation_size('outbox.river_job')
