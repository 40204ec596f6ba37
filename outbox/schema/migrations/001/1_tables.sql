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
