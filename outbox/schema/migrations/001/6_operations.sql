CREATE VIEW outbox.queue AS
SELECT p.name AS provider, (prefix || p.name) COLLATE "default" AS name
FROM outbox.provider p, unnest('{first_,followup_,lookups_,cancels_,reviews_,requests_}'::text[]) prefix;

CREATE VIEW outbox.providers AS
SELECT p.name, p.paused, e.at AS changed_at, e.actor AS changed_by, e.note,
       ARRAY(SELECT name FROM outbox.queue q JOIN outbox.river_queue r USING (name)
             WHERE q.provider = p.name AND r.paused_at IS NOT NULL ORDER BY name) AS paused_queues
FROM outbox.provider p
LEFT JOIN LATERAL (SELECT * FROM outbox.provider_event e WHERE e.provider = p.name ORDER BY e.at DESC LIMIT 1) e ON true;

CREATE VIEW outbox.provider_history AS
SELECT provider, at, action, actor, note FROM outbox.provider_event;

CREATE VIEW outbox.replicas AS
SELECT id, version, providers, open_breakers, started_at, seen_at, seen_at > now() - interval '5 seconds' AS live
FROM outbox.replica;

-- How many reservations reached a final status in each minute of the last day, and how long they took.
CREATE VIEW outbox.throughput AS
SELECT minute, provider, status, sum(entered)::bigint AS count, sum(total_seconds) AS total_seconds
FROM outbox.tally WHERE minute > 'epoch' GROUP BY minute, provider, status;

CREATE VIEW outbox.totals AS
SELECT provider, status, sum(entered - exited)::bigint AS count FROM outbox.tally GROUP BY provider, status;

-- Counts open reservations in bounded time. It reads the oldest exact_up_to, then as many more of
-- those that are not plainly PENDING, and estimates what is left from a sample of pages. The heads of
-- the job queues are read too, so that one provider's backlog cannot hide another's few stuck rows.
CREATE FUNCTION outbox.open_work(exact_up_to int = 25000)
RETURNS TABLE (provider text, status text, in_review boolean, write_back_owed boolean, count bigint,
               oldest timestamptz, pending_estimated boolean, all_estimated boolean)
LANGUAGE sql STABLE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off AS $$
    WITH oldest AS (
        SELECT s.provider, s.status, s.review_reason IS NOT NULL AS in_review, s.write_back_at IS NOT NULL AS owed,
               count(*) AS counted, min(s.open_since) AS since, max(s.id) AS last
        FROM (SELECT * FROM outbox.state_open ORDER BY id LIMIT exact_up_to) s
        GROUP BY 1, 2, 3, 4
    ), oldest_end AS (
        SELECT CASE WHEN sum(counted) = exact_up_to THEN max(last) END AS id FROM oldest
    ), notable AS (
        SELECT s.provider, s.status, s.review_reason IS NOT NULL AS in_review, s.write_back_at IS NOT NULL AS owed,
               count(*) AS counted, min(s.open_since) AS since, max(s.id) AS last
        FROM (SELECT * FROM outbox.state_open o
              WHERE (o.status <> 'PENDING' OR o.review_reason IS NOT NULL) AND o.id > (SELECT id FROM oldest_end)
              ORDER BY o.id LIMIT exact_up_to / 2) s
        GROUP BY 1, 2, 3, 4
    ), notable_end AS (
        SELECT CASE WHEN sum(counted) = exact_up_to / 2 THEN max(last) END AS id FROM notable
    ), sample AS (
        SELECT least(1, 1000.0 * 8192 / greatest(pg_relation_size('outbox.state_open'), 1))::float8 AS share
    ), glimpsed AS (
        SELECT s.id, s.provider, s.status, s.review_reason, s.write_back_at, s.open_since,
               1 / (SELECT share FROM sample) AS sampled, 0 AS queued
        FROM outbox.state_open s TABLESAMPLE SYSTEM ((SELECT 100 * share FROM sample)) REPEATABLE (0)
        UNION ALL
        SELECT s.id, s.provider, s.status, s.review_reason, s.write_back_at, s.open_since, 0, 1
        FROM outbox.queue q
        CROSS JOIN unnest('{available,running,retryable,scheduled}'::outbox.river_job_state[]) job_state
        CROSS JOIN generate_series(1, 4) job_priority
        CROSS JOIN LATERAL (
            SELECT j.id, (j.args ->> 'id')::bigint AS reservation_id FROM outbox.river_job j
            WHERE j.state = job_state AND j.queue = q.name AND j.priority = job_priority
              AND j.state <> 'completed' -- as the index requires
            ORDER BY j.scheduled_at LIMIT (SELECT 10 + 3000 / count(*) FROM outbox.queue)) head
        CROSS JOIN LATERAL (SELECT * FROM outbox.state_open o WHERE o.id = head.reservation_id OFFSET 0) s
        WHERE s.job_id = head.id
    ), rest AS (
        SELECT g.provider, g.status, g.review_reason IS NOT NULL AS in_review, g.write_back_at IS NOT NULL AS owed,
               greatest(round(sum(g.sampled))::bigint, sum(g.queued)) AS counted, min(g.open_since) AS since,
               NULL::bigint AS last
        FROM glimpsed g
        WHERE (SELECT id FROM oldest_end) IS NOT NULL
          AND g.id > CASE WHEN g.status = 'PENDING' AND g.review_reason IS NULL
                          THEN (SELECT id FROM oldest_end) ELSE (SELECT id FROM notable_end) END
        GROUP BY 1, 2, 3, 4
    )
    SELECT w.provider, w.status, w.in_review, w.owed, sum(w.counted)::bigint,
           min(w.since) FILTER (WHERE w.since <= now()),
           (SELECT id IS NOT NULL FROM oldest_end), (SELECT id IS NOT NULL FROM notable_end)
    FROM (TABLE oldest UNION ALL TABLE notable UNION ALL TABLE rest) w
    GROUP BY 1, 2, 3, 4
$$;

-- The ids of one page of reservations. Null arguments match everything. Indexes narrow the rows as far
-- as they can, and at most scan_limit of those are examined: the last is then returned even if it does
-- not match, so that the caller can go on from there.
CREATE FUNCTION outbox.page(
    provider text, status text, review_reason text, only_open boolean, only_review boolean, only_owed boolean,
    older_than interval, ids bigint[], search text, oldest_first boolean, after bigint, page_size int, scan_limit int
) RETURNS TABLE (id bigint, matches boolean, scanned bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 50
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    notable boolean := only_review OR review_reason IS NOT NULL OR status IN ('UNKNOWN', 'CANCELLING');
    open    boolean := notable OR only_open OR only_owed OR status = 'PENDING';
    found   bigint[] := ids;
BEGIN
    IF search IS NOT NULL THEN
        found := ARRAY(
            SELECT f.id FROM (
                SELECT r.id FROM outbox.reservation r WHERE r.key = search
                UNION SELECT r.id FROM outbox.reservation r WHERE r.subject = search
                UNION SELECT s.id FROM outbox.state_closed s WHERE s.provider_ref = search
                UNION SELECT s.id FROM outbox.state_open s
                      WHERE s.provider_ref = search AND (s.status <> 'PENDING' OR s.review_reason IS NOT NULL)
            ) f WHERE ids IS NULL OR f.id = ANY (ids));
    END IF;

    RETURN QUERY
    SELECT * FROM (
        SELECT c.id,
               (provider IS NULL OR c.provider = provider) AND (status IS NULL OR c.status = status)
               AND (NOT only_review OR c.review_reason IS NOT NULL)
               AND (review_reason IS NULL OR c.review_reason IS NOT DISTINCT FROM review_reason)
               AND (older_than IS NULL
                    OR (SELECT r.created_at < now() - older_than FROM outbox.reservation r WHERE r.id = c.id)) AS matches,
               row_number() OVER (ROWS UNBOUNDED PRECEDING) AS scanned
        FROM (SELECT s.id, s.provider, s.status, s.review_reason FROM outbox.state s
              WHERE (found IS NULL OR s.id = ANY (found))
                AND (after IS NULL OR CASE WHEN oldest_first THEN s.id > after ELSE s.id < after END)
                AND (open IS NOT TRUE OR NOT s.closed)
                AND (NOT only_owed OR s.write_back_at IS NOT NULL)
                AND (notable IS NOT TRUE OR s.status <> 'PENDING' OR s.review_reason IS NOT NULL)
                AND (status IS NULL OR status NOT IN ('REJECTED', 'CANCELLED') OR s.status = status)
                AND (status IS NULL OR status = 'PENDING' OR s.status <> 'PENDING')
              ORDER BY CASE WHEN oldest_first THEN s.id END, CASE WHEN NOT oldest_first THEN s.id END DESC
              LIMIT scan_limit) c
    ) examined
    WHERE examined.matches OR examined.scanned = scan_limit
    LIMIT page_size;
END $$;
