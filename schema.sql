-- The schema of outbox-relay, as printed by "outbox-relay migrate --print". Do not edit.

DO $$ BEGIN
    IF to_regnamespace('outbox') IS NULL THEN
        CREATE SCHEMA outbox;
    ELSIF EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('outbox'))
       OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('outbox')) THEN
        RAISE EXCEPTION 'schema outbox is not empty: if outbox-relay made it, run "outbox-relay migrate"; if not, rename it';
    END IF;
END $$;

-- River's tables. From here to the end mark, the SQL is River's, under the Mozilla Public License 2.0:
-- https://github.com/riverqueue/river

CREATE TABLE outbox.river_migration(
  id bigserial PRIMARY KEY,
  created_at timestamptz NOT NULL DEFAULT NOW(),
  version bigint NOT NULL,
  CONSTRAINT version CHECK (version >= 1)
);

CREATE UNIQUE INDEX ON outbox.river_migration USING btree(version);

CREATE TYPE outbox.river_job_state AS ENUM(
  'available',
  'cancelled',
  'completed',
  'discarded',
  'pending',
  'retryable',
  'running',
  'scheduled'
);

CREATE TABLE outbox.river_job(
  -- 8 bytes
  id bigserial PRIMARY KEY,

  -- 8 bytes (4 bytes + 2 bytes + 2 bytes)
  --
  -- `state` is kept near the top of the table for operator convenience -- when
  -- looking at jobs with `SELECT *` it'll appear first after ID. The other two
  -- fields aren't as important but are kept adjacent to `state` for alignment
  -- to get an 8-byte block.
  state outbox.river_job_state NOT NULL DEFAULT 'available',
  attempt smallint NOT NULL DEFAULT 0,
  max_attempts smallint NOT NULL,

  -- 8 bytes each (no alignment needed)
  attempted_at timestamptz,
  created_at timestamptz NOT NULL DEFAULT NOW(),
  finalized_at timestamptz,
  scheduled_at timestamptz NOT NULL DEFAULT NOW(),

  -- 2 bytes (some wasted padding probably)
  priority smallint NOT NULL DEFAULT 1,

  -- types stored out-of-band
  args jsonb,
  attempted_by text[],
  errors jsonb[],
  kind text NOT NULL,
  metadata jsonb NOT NULL DEFAULT '{}',
  queue text NOT NULL DEFAULT 'default',
  tags varchar(255)[],

  CONSTRAINT finalized_or_finalized_at_null CHECK ((state IN ('cancelled', 'completed', 'discarded') AND finalized_at IS NOT NULL) OR finalized_at IS NULL),
  CONSTRAINT max_attempts_is_positive CHECK (max_attempts > 0),
  CONSTRAINT priority_in_range CHECK (priority >= 1 AND priority <= 4),
  CONSTRAINT queue_length CHECK (char_length(queue) > 0 AND char_length(queue) < 128),
  CONSTRAINT kind_length CHECK (char_length(kind) > 0 AND char_length(kind) < 128)
);

-- We may want to consider adding another property here after `kind` if it seems
-- like it'd be useful for something.
CREATE INDEX river_job_kind ON outbox.river_job USING btree(kind);

CREATE INDEX river_job_state_and_finalized_at_index ON outbox.river_job USING btree(state, finalized_at) WHERE finalized_at IS NOT NULL;

CREATE INDEX river_job_prioritized_fetching_index ON outbox.river_job USING btree(state, queue, priority, scheduled_at, id);

CREATE INDEX river_job_args_index ON outbox.river_job USING GIN(args);

CREATE INDEX river_job_metadata_index ON outbox.river_job USING GIN(metadata);

CREATE OR REPLACE FUNCTION outbox.river_job_notify()
  RETURNS TRIGGER
  AS $$
DECLARE
  payload json;
BEGIN
  IF NEW.state = 'available' THEN
    -- Notify will coalesce duplicate notifications within a transaction, so
    -- keep these payloads generalized:
    payload = json_build_object('queue', NEW.queue);
    PERFORM
      pg_notify('river_insert', payload::text);
  END IF;
  RETURN NULL;
END;
$$
LANGUAGE plpgsql;

CREATE TRIGGER river_notify
  AFTER INSERT ON outbox.river_job
  FOR EACH ROW
  EXECUTE PROCEDURE outbox.river_job_notify();

CREATE UNLOGGED TABLE outbox.river_leader(
    -- 8 bytes each (no alignment needed)
    elected_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,

    -- types stored out-of-band
    leader_id text NOT NULL,
    name text PRIMARY KEY,

    CONSTRAINT name_length CHECK (char_length(name) > 0 AND char_length(name) < 128),
    CONSTRAINT leader_id_length CHECK (char_length(leader_id) > 0 AND char_length(leader_id) < 128)
);

ALTER TABLE outbox.river_job ALTER COLUMN tags SET DEFAULT '{}';
UPDATE outbox.river_job SET tags = '{}' WHERE tags IS NULL;
ALTER TABLE outbox.river_job ALTER COLUMN tags SET NOT NULL;

-- The args column never had a NOT NULL constraint or default value at the
-- database level, though we tried to ensure one at the application level.
ALTER TABLE outbox.river_job ALTER COLUMN args SET DEFAULT '{}';
UPDATE outbox.river_job SET args = '{}' WHERE args IS NULL;
ALTER TABLE outbox.river_job ALTER COLUMN args SET NOT NULL;
ALTER TABLE outbox.river_job ALTER COLUMN args DROP DEFAULT;

-- The metadata column never had a NOT NULL constraint or default value at the
-- database level, though we tried to ensure one at the application level.
ALTER TABLE outbox.river_job ALTER COLUMN metadata SET DEFAULT '{}';
UPDATE outbox.river_job SET metadata = '{}' WHERE metadata IS NULL;
ALTER TABLE outbox.river_job ALTER COLUMN metadata SET NOT NULL;

-- The 'pending' job state will be used for upcoming functionality:
ALTER TYPE outbox.river_job_state ADD VALUE IF NOT EXISTS 'pending' AFTER 'discarded';

ALTER TABLE outbox.river_job DROP CONSTRAINT finalized_or_finalized_at_null;
ALTER TABLE outbox.river_job ADD CONSTRAINT finalized_or_finalized_at_null CHECK (
    (finalized_at IS NULL AND state NOT IN ('cancelled', 'completed', 'discarded')) OR
    (finalized_at IS NOT NULL AND state IN ('cancelled', 'completed', 'discarded'))
);

DROP TRIGGER river_notify ON outbox.river_job;
DROP FUNCTION outbox.river_job_notify;

--
-- Create table `river_queue`.
--

CREATE TABLE outbox.river_queue (
    name text PRIMARY KEY NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    metadata jsonb NOT NULL DEFAULT '{}' ::jsonb,
    paused_at timestamptz,
    updated_at timestamptz NOT NULL
);

--
-- Alter `river_leader` to add a default value of 'default` to `name`.
--

ALTER TABLE outbox.river_leader
    ALTER COLUMN name SET DEFAULT 'default',
    DROP CONSTRAINT name_length,
    ADD CONSTRAINT name_length CHECK (name = 'default');

--
-- Rebuild the migration table so it's based on `(line, version)`.
--

DO
$body$
BEGIN
    -- Tolerate users who may be using their own migration system rather than
    -- River's. If they are, they will have skipped version 001 containing
    -- `CREATE TABLE river_migration`, so this table won't exist.
    IF (SELECT to_regclass('outbox.river_migration') IS NOT NULL) THEN
        ALTER TABLE outbox.river_migration
            RENAME TO river_migration_old;

        CREATE TABLE outbox.river_migration(
            line TEXT NOT NULL,
            version bigint NOT NULL,
            created_at timestamptz NOT NULL DEFAULT NOW(),
            CONSTRAINT line_length CHECK (char_length(line) > 0 AND char_length(line) < 128),
            CONSTRAINT version_gte_1 CHECK (version >= 1),
            PRIMARY KEY (line, version)
        );

        INSERT INTO outbox.river_migration
            (created_at, line, version)
        SELECT created_at, 'main', version
        FROM outbox.river_migration_old;

        DROP TABLE outbox.river_migration_old;
    END IF;
END;
$body$
LANGUAGE 'plpgsql'; 

--
-- Add `river_job.unique_key` and bring up an index on it.
--

-- These statements use `IF NOT EXISTS` to allow users with a `river_job` table
-- of non-trivial size to build the index `CONCURRENTLY` out of band of this
-- migration, then follow by completing the migration.
ALTER TABLE outbox.river_job
    ADD COLUMN IF NOT EXISTS unique_key bytea;

CREATE UNIQUE INDEX IF NOT EXISTS river_job_kind_unique_key_idx ON outbox.river_job (kind, unique_key) WHERE unique_key IS NOT NULL;

--
-- Create `river_client` and derivative.
--
-- This feature hasn't quite yet been implemented, but we're taking advantage of
-- the migration to add the schema early so that we can add it later without an
-- additional migration.
--

CREATE UNLOGGED TABLE outbox.river_client (
    id text PRIMARY KEY NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    metadata jsonb NOT NULL DEFAULT '{}',
    paused_at timestamptz,
    updated_at timestamptz NOT NULL,
    CONSTRAINT name_length CHECK (char_length(id) > 0 AND char_length(id) < 128)
);

-- Differs from `river_queue` in that it tracks the queue state for a particular
-- active client.
CREATE UNLOGGED TABLE outbox.river_client_queue (
    river_client_id text NOT NULL REFERENCES outbox.river_client (id) ON DELETE CASCADE,
    name text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    max_workers bigint NOT NULL DEFAULT 0,
    metadata jsonb NOT NULL DEFAULT '{}',
    num_jobs_completed bigint NOT NULL DEFAULT 0,
    num_jobs_running bigint NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (river_client_id, name),
    CONSTRAINT name_length CHECK (char_length(name) > 0 AND char_length(name) < 128),
    CONSTRAINT num_jobs_completed_zero_or_positive CHECK (num_jobs_completed >= 0),
    CONSTRAINT num_jobs_running_zero_or_positive CHECK (num_jobs_running >= 0)
);

CREATE OR REPLACE FUNCTION outbox.river_job_state_in_bitmask(bitmask BIT(8), state outbox.river_job_state)
RETURNS boolean
LANGUAGE SQL
IMMUTABLE
AS $$
    SELECT CASE state
        WHEN 'available' THEN get_bit(bitmask, 7)
        WHEN 'cancelled' THEN get_bit(bitmask, 6)
        WHEN 'completed' THEN get_bit(bitmask, 5)
        WHEN 'discarded' THEN get_bit(bitmask, 4)
        WHEN 'pending'   THEN get_bit(bitmask, 3)
        WHEN 'retryable' THEN get_bit(bitmask, 2)
        WHEN 'running'   THEN get_bit(bitmask, 1)
        WHEN 'scheduled' THEN get_bit(bitmask, 0)
        ELSE 0
    END = 1;
$$;

--
-- Add `river_job.unique_states` and bring up an index on it.
--
-- This column may exist already if users manually created the column and index
-- as instructed in the changelog so the index could be created `CONCURRENTLY`.
--
ALTER TABLE outbox.river_job ADD COLUMN IF NOT EXISTS unique_states BIT(8);

-- This statement uses `IF NOT EXISTS` to allow users with a `river_job` table
-- of non-trivial size to build the index `CONCURRENTLY` out of band of this
-- migration, then follow by completing the migration.
CREATE UNIQUE INDEX IF NOT EXISTS river_job_unique_idx ON outbox.river_job (unique_key)
    WHERE unique_key IS NOT NULL
      AND unique_states IS NOT NULL
      AND outbox.river_job_state_in_bitmask(unique_states, state);

-- Remove the old unique index. Users who are actively using the unique jobs
-- feature and who wish to avoid deploy downtime may want od drop this in a
-- subsequent migration once all jobs using the old unique system have been
-- completed (i.e. no more rows with non-null unique_key and null
-- unique_states).
DROP INDEX outbox.river_job_kind_unique_key_idx;

--
-- Notification outbox.
--

CREATE TABLE outbox.river_notification (
    id bigserial PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    payload text NOT NULL,
    topic text NOT NULL,
    CONSTRAINT topic_length CHECK (length(topic) > 0 AND length(topic) < 128)
);

CREATE INDEX river_notification_created_at_idx ON outbox.river_notification (created_at);
CREATE INDEX river_notification_topic_id_idx ON outbox.river_notification (topic, id);

--
-- SQLite JSONB conversion.
--
-- No-op. Postgres already stores River JSON columns as jsonb.

--
-- SQL cleanup.
--

--
-- Drop unused tables `river_client` and `river_client_queue`.
--

DROP TABLE outbox.river_client_queue;
DROP TABLE outbox.river_client;

--
-- Adds `DEFAULT 25` to `river_job.max_attempts`.
--

ALTER TABLE outbox.river_job
    ALTER COLUMN max_attempts SET DEFAULT 25;

--
-- Changes `river_queue.updated_at` to have a default of `CURRENT_TIMESTAMP`.
--

ALTER TABLE outbox.river_queue
    ALTER COLUMN updated_at SET DEFAULT CURRENT_TIMESTAMP;

-- No-op. Postgres sequences already prevent automatically generated job IDs
-- from being reused.
SELECT 1;

INSERT INTO outbox.river_migration (line, version) SELECT 'main', generate_series(1, 8);
-- End of River's SQL.

-- A binary made for format N serves this schema if oldest_binary <= N <= format.
CREATE TABLE outbox.schema_version (
    format        int NOT NULL,
    oldest_binary int NOT NULL
);
INSERT INTO outbox.schema_version VALUES (1, 1);

-- Nothing here searches jobs by these, and each slows every insert, fetch and completion.
DROP INDEX outbox.river_job_args_index, outbox.river_job_metadata_index, outbox.river_job_kind;
-- Nothing looks for completed jobs in this one.
DROP INDEX outbox.river_job_prioritized_fetching_index;
CREATE INDEX river_job_prioritized_fetching_index ON outbox.river_job (state, queue, priority, scheduled_at, id)
    WHERE state <> 'completed';
-- No job is unique, and Postgres would plan River's long condition for every statement. The scheduler still searches by it.
DROP INDEX outbox.river_job_unique_idx;
CREATE UNIQUE INDEX river_job_unique_idx ON outbox.river_job (unique_key) WHERE unique_key IS NOT NULL;
-- Postgres parses these again for every statement, at a fifth of an enqueue's cost. No service can write to the table.
ALTER TABLE outbox.river_job DROP CONSTRAINT finalized_or_finalized_at_null, DROP CONSTRAINT kind_length,
    DROP CONSTRAINT max_attempts_is_positive, DROP CONSTRAINT priority_in_range, DROP CONSTRAINT queue_length;
-- Dead rows pile up at the head of a queue, so vacuum by their number and not by their share.
-- Each page keeps room for its jobs' next versions, which spares a second page and some WAL.
ALTER TABLE outbox.river_job SET (fillfactor = 42, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000);

CREATE TABLE outbox.provider (
    name   text COLLATE "C" PRIMARY KEY,
    paused boolean NOT NULL DEFAULT false
);

CREATE TABLE outbox.provider_event (
    provider text COLLATE "C" NOT NULL,
    at       timestamptz NOT NULL DEFAULT clock_timestamp(),
    action   text NOT NULL,
    actor    text NOT NULL,
    note     text,
    PRIMARY KEY (provider, at)
);

-- What the service asked for. The relay never updates it, so a repeated enqueue never waits for the relay.
-- No foreign key points here or at outbox.state: its lock would make a service and the relay wait for each other.
CREATE TABLE outbox.reservation (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at      timestamptz NOT NULL,
    run_at          timestamptz,
    priority        smallint NOT NULL,
    key_was_given   boolean NOT NULL, -- the caller chose idempotency_key
    provider        text COLLATE "C" NOT NULL,
    key             text COLLATE "C" NOT NULL,
    subject         text COLLATE "C" NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    ordering_key    text COLLATE "C",
    traceparent     text,
    actor           text NOT NULL,
    payload         text,  -- JSON, byte for byte as every create is built from it; null once erased
    payload_hash    bytea, -- set when the payload is erased
    CONSTRAINT one_reservation_per_key UNIQUE (key, provider)
);
CREATE INDEX reservation_by_subject ON outbox.reservation (subject);
CREATE UNIQUE INDEX one_reservation_per_idempotency_key ON outbox.reservation (provider, idempotency_key)
    WHERE key_was_given;

-- What is known about a reservation. Only the relay changes it. A row moves to state_closed when
-- nothing is left to do, so the cost of working and sweeping follows the open rows alone.
CREATE TABLE outbox.state (
    id                  bigint NOT NULL,
    token               bigint NOT NULL DEFAULT 0, -- the fencing token, new with every change
    job_id              bigint,                    -- the only job that may work it
    open_since          timestamptz NOT NULL,
    deadline            timestamptz,
    next_attempt_at     timestamptz,               -- null if it needs no job
    last_attempt_at     timestamptz,
    sent_until          timestamptz,
    quiet_at            timestamptz,
    settled_at          timestamptz,
    claimed_at          timestamptz,
    claim_deadline      timestamptz,
    claim_fingerprint   bigint,
    write_back_at       timestamptz,               -- not null while a write-back is owed: when to try it
    version             int NOT NULL DEFAULT 1,
    attempts            int NOT NULL DEFAULT 0,
    events              int NOT NULL DEFAULT 0,    -- the last seq in outbox.event
    write_back_failures int,
    closed              boolean NOT NULL DEFAULT false,
    blocked             boolean NOT NULL,          -- waits for its turn in the line
    cancel_requested    boolean NOT NULL DEFAULT false,
    -- It was open when commits were lost, or the write-back of such a one enqueued it, perhaps for the second time.
    restored            boolean NOT NULL DEFAULT (current_setting('outbox.restored', true) = 'true' IS TRUE),
    provider            text COLLATE "C" NOT NULL,
    status              text NOT NULL DEFAULT 'PENDING',
    line                text COLLATE "C",          -- the ordering key, while it is PENDING or UNKNOWN
    claim               text,                      -- the operation that may be under way
    next_operation      text,
    last_lookup         text,
    provider_ref        text COLLATE "C",
    reason              text,
    review_reason       text,
    write_back_error    text,
    result              text,                      -- JSON as the answer gave it, so that a repeat is no change
    facts               jsonb                      -- private to the rules
) PARTITION BY LIST (closed);

-- Each page keeps room for a second version of all its rows, so that a batch of claims touches no index.
CREATE TABLE outbox.state_open PARTITION OF outbox.state (PRIMARY KEY (id)) FOR VALUES IN (false)
    WITH (fillfactor = 40, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 10000,
          vacuum_truncate = false);
CREATE INDEX state_open_lines ON outbox.state_open (provider, line, blocked, id) WHERE line IS NOT NULL;
CREATE INDEX state_open_owed ON outbox.state_open (provider, write_back_at) WHERE write_back_at IS NOT NULL;
-- All that is open and is not plainly waiting for its first answer.
CREATE INDEX state_open_notable ON outbox.state_open (id) WHERE status <> 'PENDING' OR review_reason IS NOT NULL;

CREATE TABLE outbox.state_closed PARTITION OF outbox.state (
    PRIMARY KEY (id),
    CONSTRAINT closed_is_final CHECK (status IN ('CONFIRMED', 'REJECTED', 'CANCELLED')),
    CONSTRAINT closed_needs_nobody CHECK (review_reason IS NULL AND write_back_at IS NULL AND claim IS NULL)
) FOR VALUES IN (true);
CREATE INDEX state_closed_by_ref ON outbox.state_closed (provider_ref) WHERE provider_ref IS NOT NULL;
CREATE INDEX state_closed_unbooked ON outbox.state_closed (status, id) WHERE status <> 'CONFIRMED';

-- What the relay has yet to apply: a cancel, a verdict, or the late answer of a stale worker.
CREATE TABLE outbox.request (
    reservation_id bigint NOT NULL,
    id             bigint GENERATED ALWAYS AS IDENTITY,
    at             timestamptz NOT NULL DEFAULT clock_timestamp(),
    kind           text NOT NULL CONSTRAINT known_kind CHECK (kind IN ('cancel', 'resolve', 'late')),
    actor          text,
    note           text,
    details        jsonb,
    PRIMARY KEY (reservation_id, id)
);

CREATE TABLE outbox.event (
    reservation_id bigint NOT NULL,
    at             timestamptz NOT NULL,
    seq            int NOT NULL,
    duration_ms    int,
    http_status    int,
    operation      text NOT NULL,
    outcome        text NOT NULL,
    detail         text,
    actor          text,
    PRIMARY KEY (reservation_id, seq)
);

-- How many reservations entered and left each final status, so that totals need no scan.
-- Each replica counts in rows of its own; rows older than a day are folded into minute 'epoch'.
CREATE TABLE outbox.tally (
    minute        timestamptz NOT NULL,
    provider      text COLLATE "C" NOT NULL,
    status        text COLLATE "C" NOT NULL,
    replica       text COLLATE "C" NOT NULL,
    entered       bigint NOT NULL,
    exited        bigint NOT NULL,
    total_seconds double precision NOT NULL, -- from when each that entered was due
    PRIMARY KEY (minute, provider, status, replica)
) WITH (fillfactor = 50);

CREATE TABLE outbox.replica (
    id            text PRIMARY KEY, -- new with each start
    version       text NOT NULL,
    providers     text[] NOT NULL,
    open_breakers text[] NOT NULL,  -- providers to which it sends only probes
    started_at    timestamptz NOT NULL DEFAULT now(),
    seen_at       timestamptz NOT NULL DEFAULT now()
);

-- When the next call may be made under a provider's rate limit. Losing it in a crash does no harm.
CREATE UNLOGGED TABLE outbox.rate_limit (
    provider  text PRIMARY KEY,
    next_free timestamptz NOT NULL
);

CREATE VIEW outbox.reservations AS
SELECT r.provider, r.key, r.subject, s.status, s.version, s.provider_ref, s.result::jsonb, s.reason, s.review_reason,
       r.idempotency_key, s.attempts, r.created_at, s.last_attempt_at, s.next_attempt_at, s.quiet_at, s.settled_at,
       CASE WHEN s.blocked THEN (
           SELECT head.key
           FROM (SELECT id FROM outbox.state_open o
                 WHERE o.provider = s.provider AND o.line = s.line ORDER BY o.blocked, o.id LIMIT 1) first
           JOIN outbox.reservation head USING (id)
           WHERE head.id <> s.id)
       END AS blocked_by,
       coalesce(s.settled_at, now()) - r.created_at AS age,
       s.last_lookup,
       s.cancel_requested OR EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id AND q.kind = 'cancel')
           AS cancel_requested,
       EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id) AS request_waiting,
       s.claim AS call_in_flight,
       s.write_back_at IS NOT NULL AS write_back_owed,
       s.write_back_error,
       CASE s.review_reason
           WHEN 'unresolved' THEN 'A call may have booked it, and no safe call can find out.'
           WHEN 'window_passed' THEN 'A call may have booked it, and the provider may have forgotten the key, so a repeat could book it twice.'
           WHEN 'request_changed' THEN 'A call may have booked it, and the configuration has changed since, so a repeat would be another request.'
           WHEN 'duplicate' THEN 'The provider says that it has seen this key, but no lookup found the booking.'
           WHEN 'restored' THEN 'The database lost commits, so it may have been booked since. No lookup found it.'
           WHEN 'repeat_forbidden' THEN 'The provider''s answer forbids sending the call again.'
           WHEN 'overdue' THEN 'It has been open for longer than review_after.'
           WHEN 'job_lost' THEN 'Its job was cancelled, deleted or discarded.'
           WHEN 'invalid_request' THEN 'No request can be built for it.'
           WHEN 'cannot_cancel' THEN 'It is booked and a cancel was asked for, but this provider has no cancel operation.'
           WHEN 'cancel_refused' THEN 'The provider refused to cancel it.'
           WHEN 'provider_answer' THEN 'The provider gave an answer that needs a person.'
           WHEN 'unrecorded_booking' THEN 'An answer shows a booking that was never recorded here.'
           WHEN 'unrecorded_cancel' THEN 'A late answer says that the booking was cancelled.'
           ELSE CASE s.status
               WHEN 'PENDING' THEN 'No finished call has booked it.'
               WHEN 'UNKNOWN' THEN 'A call may have booked it, and there is no proof yet.'
               WHEN 'CONFIRMED' THEN 'The provider holds the booking.'
               WHEN 'CANCELLING' THEN 'It was booked, and a cancel may have taken effect.'
               WHEN 'REJECTED' THEN 'The provider refused it and holds nothing.'
               WHEN 'CANCELLED' THEN 'It was withdrawn, expired or undone, and the provider holds nothing.'
           END
       END || coalesce(' (' || s.reason || ')', '') AS explanation,
       CASE
           WHEN s.claim IS NULL AND EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id)
               THEN 'The relay will apply the request that is waiting.'
           WHEN s.review_reason IS NOT NULL AND s.next_operation = 'lookup'
               THEN 'A person must give a verdict, unless a further lookup settles it.'
           WHEN s.review_reason IS NOT NULL THEN 'A person must give a verdict.'
           WHEN s.claim IS NOT NULL THEN 'A ' || s.claim || ' call is under way.'
           WHEN s.blocked THEN 'It waits for an earlier reservation with its ordering key.'
           WHEN s.next_attempt_at IS NOT NULL AND (SELECT paused FROM outbox.provider p WHERE p.name = s.provider)
               THEN 'It waits until the provider is resumed.'
           WHEN s.next_operation = 'create' AND s.attempts = 0 THEN 'The relay will book it.'
           WHEN s.next_operation = 'create' THEN 'The relay will send it again under the same key.'
           WHEN s.next_operation = 'lookup' THEN 'The relay will look it up.'
           WHEN s.next_operation = 'cancel' THEN 'The relay will cancel it.'
           WHEN s.next_attempt_at IS NOT NULL THEN 'It will expire or go to review before another call is due.'
           WHEN s.write_back_at IS NOT NULL THEN 'The relay will try the write-back again.'
           ELSE 'Nothing is left to do.'
       END AS next_step,
       -- The verdicts that fit. outbox.resolve accepts no other.
       array_remove(ARRAY[
           CASE WHEN s.review_reason IS NOT NULL OR s.status IN ('UNKNOWN', 'CANCELLING') THEN 'confirmed' END,
           CASE WHEN s.review_reason IS NOT NULL OR s.status IN ('UNKNOWN', 'CANCELLING') THEN 'absent' END,
           CASE WHEN (s.status = 'UNKNOWN' OR s.status = 'PENDING' AND s.review_reason <> 'unrecorded_booking')
                     AND NOT s.cancel_requested AND coalesce(s.deadline > now(), true) THEN 'resend' END,
           CASE WHEN s.review_reason IS NOT NULL AND (s.status IN ('UNKNOWN', 'CANCELLING')
                     OR s.review_reason NOT IN ('unrecorded_booking', 'unrecorded_cancel')) THEN 'resume' END
       ], NULL) AS verdicts,
       r.payload::jsonb AS payload, r.run_at, s.deadline, r.ordering_key, r.priority, r.traceparent,
       NOT s.closed AS open, s.job_id, s.id
FROM outbox.state s
JOIN outbox.reservation r USING (id);

CREATE VIEW outbox.history AS
SELECT r.provider, r.key, h.at, h.operation, h.outcome, h.http_status, h.duration_ms, h.detail, h.actor, h.seq
FROM outbox.reservation r
CROSS JOIN LATERAL (
    SELECT r.created_at AS at, 'enqueue' AS operation, 'accepted' AS outcome, NULL::int AS http_status,
           NULL::int AS duration_ms, NULL AS detail, r.actor, 0 AS seq
    UNION ALL
    SELECT e.at, e.operation, e.outcome, e.http_status, e.duration_ms, e.detail, coalesce(e.actor, 'relay'), e.seq
    FROM outbox.event e WHERE e.reservation_id = r.id
    UNION ALL
    SELECT q.at, CASE q.kind WHEN 'cancel' THEN 'cancel_request' WHEN 'late' THEN 'late_answer' ELSE q.kind END,
           'waiting', NULL, NULL, q.note, coalesce(q.actor, 'relay'), NULL
    FROM outbox.request q WHERE q.reservation_id = r.id
) h;

-- Arguments bring their own collation, so each comparison with a column names "C". Functions that look
-- rows up turn off enable_seqscan, or a plan made while a table was small would be kept as it grows.

-- Who is acting: the login role, and whoever a trusted tool names in the setting outbox.actor.
CREATE FUNCTION outbox.actor() RETURNS text LANGUAGE sql STABLE
RETURN coalesce(left(nullif(current_setting('outbox.actor', true), ''), 255) || ' via ', '') || session_user;

CREATE FUNCTION outbox.fail(code text, message text, hint text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = code, MESSAGE = 'outbox: ' || message, HINT = hint;
END $$;

CREATE FUNCTION outbox.require_provider(name text) RETURNS void LANGUAGE sql
RETURN (SELECT outbox.fail('OB001', format('unknown provider %L', left(name, 64)),
                           'Add it to relay.yaml and run "outbox-relay migrate", or call outbox.register_provider.')
        WHERE NOT EXISTS (SELECT FROM outbox.provider p WHERE p.name = require_provider.name));

-- Whether this transaction should wake the relay when it commits.
-- Postgres commits notifying transactions one at a time, so only one in each 50 ms of start times
-- holds the right at once; the relay polls quickly after any work and so finds the others. A long
-- transaction silences only those that began beside it. A notifying transaction cannot be prepared.
CREATE FUNCTION outbox.may_notify(queue text) RETURNS boolean LANGUAGE sql VOLATILE
RETURN CASE WHEN current_setting('max_prepared_transactions') = '0'
            THEN pg_try_advisory_xact_lock(hashtextextended(queue, (date_part('epoch', now()) * 20)::bigint))
       END;

-- A job that is due soon is found by polling. A later one waits for River's scheduler, which
-- keeps it out of the fetching index but stops while a dead leader is being replaced.
CREATE FUNCTION outbox.job_state(due timestamptz) RETURNS outbox.river_job_state LANGUAGE sql STABLE
RETURN CASE WHEN due > now() + interval '30 seconds' THEN 'scheduled' ELSE 'available' END::outbox.river_job_state;

CREATE FUNCTION outbox.job_args(id bigint, provider text, key text) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('id', id, 'provider', provider, 'key', key);

CREATE FUNCTION outbox.check_length(name text, value text, most int) RETURNS void LANGUAGE sql
RETURN CASE
    WHEN value = '' THEN outbox.fail('OB005', name || ' is empty', 'Pass some text.')
    WHEN length(value) > most THEN outbox.fail('OB003',
        format('%s has %s characters, and the limit is %s', name, length(value), most), 'Shorten it.')
END;

-- Says what is wrong with the arguments that enqueue has refused.
CREATE FUNCTION outbox.refuse_arguments(key text, payload jsonb, subject text, ordering_key text, idempotency_key text,
                                        priority int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM outbox.check_length('key', key, 255), outbox.check_length('subject', subject, 255),
            outbox.check_length('ordering_key', ordering_key, 255),
            outbox.check_length('idempotency_key', idempotency_key, 255);
    PERFORM CASE
        WHEN key IS NULL THEN outbox.fail('OB005', 'key is null', 'Pass a key that names this attempt to book.')
        WHEN payload IS NULL THEN outbox.fail('OB005', 'payload is null', 'Pass ''{}'' if there is nothing to send.')
        WHEN priority NOT BETWEEN 1 AND 4 THEN outbox.fail('OB005', format('priority is %s', priority),
            'Pass 1 (first) to 4 (last).')
        WHEN idempotency_key COLLATE "C" ~ '^ |[^ -~]| $' THEN outbox.fail('OB005',
            'idempotency_key would not survive in an HTTP header', 'Use printable ASCII, with no space at either end.')
        WHEN octet_length(payload::text) > 1048576 THEN outbox.fail('OB003',
            format('payload has %s bytes, and the limit is 1048576', octet_length(payload::text)),
            'Send a reference to large content instead.')
        WHEN payload @? 'strict $.**{65}' THEN outbox.fail('OB003', 'payload is nested deeper than 64 levels',
            'Flatten it.')
        ELSE outbox.fail('OB005', 'run_at or deadline is not a time in the years 1 to 9999', 'Pass NULL for none.')
    END;
END $$;

-- jsonb holds 1e100000 in a few bytes, so printing a small payload could take gigabytes.
CREATE FUNCTION outbox.large_payload_text(payload jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (
            SELECT sum(length(number::text)) OVER (ROWS UNBOUNDED PRECEDING) AS digits
            FROM jsonb_path_query(payload,
                'strict $.** ? (@.type() == "number") .abs() ? (@ > 1e30 || @ < 1e-30)') number) so_far
        WHERE digits > 1048576
    ) THEN
        PERFORM outbox.fail('OB003', 'payload''s numbers have over 1048576 digits when written out', 'Send them as strings.');
    END IF;
    RETURN payload::text;
END $$;

-- What enqueue answers when it has inserted nothing: the status of a true repeat, or an error.
CREATE FUNCTION outbox.repeat_status(provider text, key text, payload jsonb, idempotency_key text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
    existing record;
BEGIN
    -- This statement's snapshot includes the transaction that the insert waited for.
    SELECT (SELECT s.status FROM outbox.state s WHERE s.id = r.id) AS status,
           coalesce(r.payload::jsonb = payload,
                    r.payload_hash = outbox.payload_hash(r.idempotency_key, payload::text COLLATE "C")) AS same
    INTO existing FROM outbox.reservation r WHERE r.key = key COLLATE "C" AND r.provider = provider COLLATE "C";
    IF NOT FOUND THEN
        PERFORM outbox.require_provider(provider);
        PERFORM outbox.fail('OB002', format('idempotency_key %L belongs to another key', idempotency_key),
                            'Leave idempotency_key out, and a random one is made.');
    ELSIF NOT existing.same THEN
        PERFORM outbox.fail('OB002', format('key %L was enqueued for %s with another payload', key, provider),
                            'A key names one attempt to book. Use a new key, and pass the old one as subject.');
    END IF;
    RETURN existing.status;
END $$;

CREATE FUNCTION outbox.enqueue(
    provider text, key text, payload jsonb,
    subject text = NULL, run_at timestamptz = NULL, deadline timestamptz = NULL,
    ordering_key text = NULL, priority int = 2, idempotency_key text = NULL, traceparent text = NULL
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    body     text := CASE WHEN pg_column_size(payload) > 2048 OR pg_column_compression(payload) IS NOT NULL
                          THEN outbox.large_payload_text(payload) ELSE payload::text END;
    -- One that must wait for its turn gets a job that only asks for the turn.
    ordered  boolean := ordering_key IS NOT NULL;
    queue    text := CASE WHEN ordered THEN 'requests_' ELSE 'first_' END || provider;
    due      timestamptz := CASE WHEN ordered OR run_at IS NULL THEN now()
                                 ELSE greatest(now(), least(run_at, deadline)) END;
    id       bigint;
    job_id   bigint;
BEGIN
    IF key IS NULL OR body IS NULL OR '' IN (key, subject, ordering_key, idempotency_key)
       OR greatest(length(key), length(subject), length(ordering_key), length(idempotency_key)) > 255
       OR idempotency_key COLLATE "C" ~ '^ |[^ -~]| $'
       OR priority NOT BETWEEN 1 AND 4 OR octet_length(body) > 1048576
       OR octet_length(body) > 128 AND payload @? 'strict $.**{65}'
       OR least(run_at, deadline) < '0001-01-02Z' OR greatest(run_at, deadline) > '9999-12-31Z' THEN
        PERFORM outbox.refuse_arguments(key, payload, subject, ordering_key, idempotency_key, priority);
    END IF;

    INSERT INTO outbox.reservation AS r (created_at, run_at, priority, key_was_given, provider, key, subject,
                                         idempotency_key, ordering_key, traceparent, actor, payload)
    SELECT clock_timestamp(), run_at, coalesce(priority, 2), idempotency_key IS NOT NULL, provider, key,
           coalesce(subject, key), coalesce(idempotency_key, gen_random_uuid()::text), ordering_key,
           -- A broken trace must not fail an order.
           CASE WHEN traceparent COLLATE "C" ~ '^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$'
                THEN traceparent END,
           outbox.actor(), body
    FROM outbox.provider p WHERE p.name = provider COLLATE "C"
    ON CONFLICT DO NOTHING
    RETURNING r.id, r.priority INTO id, priority;
    IF NOT FOUND THEN
        RETURN outbox.repeat_status(provider, key, payload, idempotency_key);
    END IF;

    -- Three plain inserts cost less to start than one statement that joins them.
    INSERT INTO outbox.river_job AS j (kind, queue, priority, args, tags, scheduled_at, state)
    VALUES (CASE WHEN ordered THEN 'request' ELSE 'reservation' END, queue, priority,
            outbox.job_args(id, provider, key), ARRAY[key], due, outbox.job_state(due))
    RETURNING j.id INTO job_id;
    INSERT INTO outbox.state_open (id, job_id, provider, open_since, deadline, blocked, line,
                                   next_operation, next_attempt_at)
    VALUES (id, job_id, provider, greatest(now(), run_at), deadline, ordered, ordering_key,
            CASE WHEN NOT ordered THEN 'create' END, CASE WHEN NOT ordered THEN due END);

    IF outbox.may_notify(queue) THEN
        PERFORM pg_notify('outbox.river_insert', '{"queue":"' || queue || '"}');
    END IF;
    RETURN 'PENDING';
END $$;

-- What is kept of an erased payload, so that enqueue still tells a repeat from a conflict.
CREATE FUNCTION outbox.payload_hash(salt text, payload text) RETURNS bytea LANGUAGE sql STABLE
RETURN sha256(convert_to(salt || payload, 'UTF8'));

CREATE FUNCTION outbox.find(provider text, key text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    id bigint := (SELECT r.id FROM outbox.reservation r
                  WHERE r.key = find.key COLLATE "C" AND r.provider = find.provider COLLATE "C");
BEGIN
    IF id IS NULL THEN
        PERFORM outbox.require_provider(provider);
        PERFORM outbox.fail('OB004', format('%s has no reservation with key %L', provider, left(key, 255)),
                            'Pass the key that was given to outbox.enqueue, once that has committed.');
    END IF;
    RETURN id;
END $$;

-- Only inserts, so a caller that keeps its transaction open holds no lock that the relay needs.
CREATE FUNCTION outbox.submit(reservation_id bigint, kind text, actor text, note text, details jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    queue text;
BEGIN
    INSERT INTO outbox.request (reservation_id, kind, actor, note, details)
    VALUES (reservation_id, kind, actor, note, details);
    INSERT INTO outbox.river_job AS j (kind, queue, args, tags)
    SELECT 'request', 'requests_' || r.provider, outbox.job_args(r.id, r.provider, r.key), ARRAY[r.key]
    FROM outbox.reservation r WHERE r.id = reservation_id
    RETURNING j.queue INTO queue;
    IF outbox.may_notify(queue) THEN
        PERFORM pg_notify('outbox.river_insert', '{"queue":"' || queue || '"}');
    END IF;
END $$;

CREATE FUNCTION outbox.cancel(provider text, key text, reason text = NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    target bigint := outbox.find(provider, key);
BEGIN
    PERFORM outbox.check_length('reason', nullif(reason, ''), 2000),
            outbox.submit(target, 'cancel', outbox.actor(), nullif(reason, ''), NULL);
    RETURN (SELECT s.status FROM outbox.state s WHERE s.id = target);
END $$;

CREATE FUNCTION outbox.resolve(provider text, key text, verdict text, note text, provider_ref text = NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    target bigint := outbox.find(provider, key);
    seen   record;
BEGIN
    verdict := lower(btrim(verdict));
    provider_ref := nullif(btrim(provider_ref), '');
    SELECT r.status, r.version, r.attempts, r.quiet_at, r.call_in_flight, r.verdicts INTO seen
    FROM outbox.reservations r WHERE r.id = target;

    PERFORM outbox.check_length('note', nullif(note, ''), 2000), outbox.check_length('provider_ref', provider_ref, 512),
    CASE
        WHEN verdict IS NULL OR verdict NOT IN ('confirmed', 'absent', 'resend', 'resume') THEN outbox.fail('OB005',
            format('unknown verdict %L', left(verdict, 64)), 'Pass confirmed, absent, resend or resume.')
        WHEN coalesce(note, '') COLLATE "C" !~ '\S' THEN outbox.fail('OB005', 'a verdict needs a note',
            'Say how you know. The note is kept in the history.')
        WHEN provider_ref IS NOT NULL AND verdict <> 'confirmed' THEN outbox.fail('OB005',
            'provider_ref goes only with the verdict confirmed', 'Leave it out.')
        WHEN seen.call_in_flight IN ('create', 'cancel') THEN outbox.fail('OB006',
            format('a %s call for %L is under way', seen.call_in_flight, key), 'Try again when it has ended.')
        WHEN verdict <> ALL (seen.verdicts) THEN outbox.fail('OB007',
            format('the verdict %s does not fit %L, which is %s', verdict, key, seen.status),
            coalesce('These fit: ' || nullif(array_to_string(seen.verdicts, ', '), '') || '.',
                     'It needs no verdict. To undo it, cancel it.'))
        WHEN seen.quiet_at > clock_timestamp()
             AND (verdict IN ('absent', 'resend') OR verdict = 'confirmed' AND seen.status = 'CANCELLING')
            THEN outbox.fail('OB006', format('a call for %L may take effect until %s', key, seen.quiet_at),
                             'Look at the provider after that time, then give the verdict.')
    END;

    PERFORM outbox.submit(target, 'resolve', outbox.actor(), note, jsonb_build_object(
        'verdict', verdict, 'ref', provider_ref, 'seen_version', seen.version, 'seen_attempts', seen.attempts));
    RETURN seen.status;
END $$;

CREATE FUNCTION outbox.register_provider(name text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- The name becomes part of a River queue's name.
    IF NOT coalesce(name COLLATE "C" ~ '^[a-z0-9]+([_-][a-z0-9]+)*$' AND length(name) <= 48, false) THEN
        PERFORM outbox.fail('OB005', format('%L cannot name a provider', left(name, 64)),
                            'Use up to 48 lower-case letters and digits, with single "-" or "_" between them.');
    END IF;
    INSERT INTO outbox.provider VALUES (name) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION outbox.set_paused(provider text, paused boolean, note text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT outbox.require_provider(provider), outbox.check_length('note', nullif(note, ''), 2000);
    UPDATE outbox.provider p SET paused = set_paused.paused WHERE p.name = set_paused.provider;
    INSERT INTO outbox.provider_event (provider, action, actor, note)
    VALUES (provider, CASE WHEN paused THEN 'pause' ELSE 'resume' END, outbox.actor(), nullif(note, ''));
END;

CREATE FUNCTION outbox.pause(provider text, note text = NULL)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN outbox.set_paused(provider, true, note);

CREATE FUNCTION outbox.resume(provider text, note text = NULL)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN outbox.set_paused(provider, false, note);

-- Drops the payload and result of those that are closed, and returns their ids. The key, status and
-- provider's id stay, so that the key can never book again.
CREATE FUNCTION outbox.forget(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    forgotten bigint[];
BEGIN
    -- The new token stops a worker that has read the result from writing it again.
    WITH closed AS (
        UPDATE outbox.state_closed s SET result = NULL, token = (random() * 1e18)::bigint
        WHERE s.id = ANY (ids) AND NOT EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id)
        RETURNING s.id
    )
    SELECT array_agg(id) INTO forgotten FROM closed;
    UPDATE outbox.reservation r
    SET payload = NULL, traceparent = NULL, payload_hash = outbox.payload_hash(r.idempotency_key, r.payload)
    WHERE r.id = ANY (forgotten) AND r.payload IS NOT NULL;
    RETURN forgotten;
END $$;

CREATE FUNCTION outbox.erase(provider text, key text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    target bigint := outbox.find(provider, key);
BEGIN
    IF outbox.forget(ARRAY[target]) IS NULL THEN
        PERFORM outbox.fail('OB006', format('%L is still open, and the relay needs its payload', key),
                            'Cancel it or let it settle, then erase it.');
    END IF;
    UPDATE outbox.event e SET detail = NULL WHERE e.reservation_id = target;
    WITH counted AS (
        UPDATE outbox.state_closed s SET events = s.events + 1, reason = NULL, facts = s.facts - 'cancel_reason'
        WHERE s.id = target RETURNING s.events
    )
    INSERT INTO outbox.event (reservation_id, seq, at, operation, outcome, actor)
    SELECT target, events, clock_timestamp(), 'erase', 'done', outbox.actor() FROM counted;
END $$;

CREATE FUNCTION outbox.prune(older_than interval, at_most int = 10000)
RETURNS int LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    candidate record;
    pruned    bigint[] := '{}';
BEGIN
    IF NOT coalesce(older_than >= interval '0' AND at_most > 0, false) THEN
        PERFORM outbox.fail('OB005', 'prune needs an age and a positive count',
                            'For example: outbox.prune(''90 days'').');
    END IF;
    -- Only what is not yet pruned has a first event, and ids grow with time. So the walk starts
    -- after what earlier runs pruned, and ends at the first reservation that is too young.
    FOR candidate IN
        SELECT e.reservation_id AS id,
               (SELECT r.created_at FROM outbox.reservation r WHERE r.id = e.reservation_id) AS created_at,
               (SELECT s.settled_at FROM outbox.state_closed s WHERE s.id = e.reservation_id
                AND NOT EXISTS (SELECT FROM outbox.request q WHERE q.reservation_id = s.id)) AS settled_at
        FROM outbox.event e WHERE e.seq = 1 ORDER BY e.reservation_id
    LOOP
        EXIT WHEN candidate.created_at >= now() - older_than OR cardinality(pruned) = at_most;
        IF candidate.settled_at < now() - older_than THEN
            pruned := pruned || candidate.id;
        END IF;
    END LOOP;
    pruned := outbox.forget(pruned);
    DELETE FROM outbox.event e WHERE e.reservation_id = ANY (pruned);
    UPDATE outbox.state_closed s SET events = 0 WHERE s.id = ANY (pruned);
    RETURN coalesce(cardinality(pruned), 0);
END $$;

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

CREATE FUNCTION outbox.grant_access(role_name text, level text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privilege text;
BEGIN
    level := lower(level);
    IF level IS NULL OR level NOT IN ('producer', 'viewer', 'operator', 'relay') THEN
        PERFORM outbox.fail('OB005', format('unknown level %L', level), 'Pass producer, viewer, operator or relay.');
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role_name COLLATE "C") THEN
        PERFORM outbox.fail('OB005', format('there is no role %L', role_name), 'Create it first, with CREATE ROLE.');
    END IF;

    FOR privilege IN
        SELECT what FROM (VALUES
            ('producer viewer operator relay', 'USAGE ON SCHEMA outbox'),
            ('producer relay', 'EXECUTE ON FUNCTION outbox.enqueue'),
            ('producer operator relay', 'EXECUTE ON FUNCTION outbox.cancel'),
            ('viewer operator relay', 'SELECT ON outbox.reservations, outbox.history, outbox.schema_version'),
            ('viewer operator relay', 'SELECT ON outbox.providers, outbox.provider_history, outbox.replicas,
                                       outbox.throughput, outbox.totals'),
            ('viewer operator relay', 'EXECUTE ON FUNCTION outbox.open_work, outbox.page'),
            ('operator relay', 'EXECUTE ON FUNCTION outbox.resolve, outbox.pause, outbox.resume'),
            ('operator', 'EXECUTE ON FUNCTION outbox.erase, outbox.prune'),
            ('relay', 'SELECT ON outbox.provider, outbox.reservation, outbox.river_migration'),
            ('relay', 'SELECT, UPDATE ON outbox.state, outbox.state_open, outbox.state_closed'),
            ('relay', 'SELECT, INSERT, DELETE ON outbox.request, outbox.event'),
            ('relay', 'SELECT, INSERT, UPDATE, DELETE ON outbox.tally, outbox.replica, outbox.rate_limit,
                       outbox.river_job, outbox.river_leader, outbox.river_queue'),
            ('relay', 'USAGE ON SEQUENCE outbox.river_job_id_seq'),
            ('relay', 'EXECUTE ON FUNCTION outbox.submit, outbox.may_notify, outbox.job_state, outbox.job_args,
                       outbox.river_job_state_in_bitmask')
        ) privileges (levels, what)
        WHERE level = ANY (string_to_array(levels, ' '))
    LOOP
        EXECUTE format('GRANT %s TO %I', privilege, role_name);
    END LOOP;

    -- A GRANT that its author may not give is only a warning.
    IF NOT has_schema_privilege(role_name, 'outbox', 'USAGE') THEN
        PERFORM outbox.fail('42501', format('%s may not grant the use of schema outbox', current_user),
                            format('Have an administrator run: ALTER SCHEMA outbox OWNER TO %I', current_user));
    END IF;
END $$;

-- Nobody starts with access: not PUBLIC, and not a role that ALTER DEFAULT PRIVILEGES favours.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC' UNION
        SELECT acl.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE pg_get_userbyid(defaclrole) = current_user AND acl.grantee NOT IN (0, defaclrole)
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA outbox FROM %1$s;
                        REVOKE ALL ON ALL TABLES IN SCHEMA outbox FROM %1$s;
                        REVOKE ALL ON ALL SEQUENCES IN SCHEMA outbox FROM %1$s;
                        REVOKE ALL ON ALL FUNCTIONS IN SCHEMA outbox FROM %1$s', grantee);
    END LOOP;
END $$;
