package schema_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

func TestOnlyCommittedEnqueuesRemainAtEachIsolationLevel(t *testing.T) {
	t.Parallel()
	db := installed(t)
	var committed []string
	for _, level := range []string{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"} {
		db.run("BEGIN ISOLATION LEVEL " + level)
		db.enqueue(level+" rolled back", "{}")
		db.run("ROLLBACK")

		db.run("BEGIN ISOLATION LEVEL " + level)
		db.enqueue(level+" a", "{}")
		db.run("SAVEPOINT undone")
		db.enqueue(level+" undone", "{}")
		db.enqueue(level+" b", `{"first": true}`)
		db.run("SELECT outbox.cancel('hotel', $1)", level+" a")
		db.refuses("OB002", "SELECT outbox.enqueue('hotel', $1, '[]')", level+" a")
		db.run("ROLLBACK TO undone")
		db.enqueue(level+" b", `{"first": false}`)
		db.run("COMMIT")
		committed = append(committed, level+" a", level+" b")
	}
	assert.Equal(t, committed, db.keys())
}

func TestSerializableEnqueuesOfDifferentKeysDoNotConflict(t *testing.T) {
	t.Parallel()
	db := installed(t)
	both := []session{db, db.another()}
	for _, step := range []string{
		"BEGIN ISOLATION LEVEL SERIALIZABLE",
		"SELECT outbox.enqueue('hotel', 'a' || pg_backend_pid(), '{}')",
		"SELECT outbox.enqueue('hotel', 'b' || pg_backend_pid(), '{}', ordering_key => 'guest')",
		"COMMIT",
	} {
		for _, s := range both {
			s.run(step)
		}
	}
	assert.Len(t, db.keys(), 4)
}

func TestRepeatThatASnapshotCannotSeeAsksForARetry(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	db.another().enqueue("o-1", "{}")
	db.refuses("40001", "SELECT outbox.enqueue('hotel', 'o-1', '{}')")
	db.run("ROLLBACK")
	assert.Equal(t, "PENDING", db.enqueue("o-1", "{}"))
}

func TestRepeatNeitherWaitsForTheRelayNorConflictsWithIt(t *testing.T) {
	t.Parallel()
	db := installed(t)
	relay := db.another()
	db.enqueue("o-1", "{}")
	db.run("SET lock_timeout = '1ms'; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	relay.set("o-1", "status = 'UNKNOWN'")
	relay.run("BEGIN; SELECT FROM outbox.state FOR UPDATE; SELECT FROM outbox.river_job FOR UPDATE")
	assert.Equal(t, "PENDING", db.enqueue("o-1", "{}"))
	db.run("SELECT outbox.cancel('hotel', 'o-1'); COMMIT")
}

func TestEnqueueAndCancelWorkInAPreparedTransaction(t *testing.T) {
	t.Parallel()
	server, err := postgres.Start(t.Context(), postgres.Options{
		NoFsync: true, Settings: map[string]string{"max_prepared_transactions": "2"},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	db := connect(t, server.URL("postgres"))
	require.NoError(t, schema.Migrate(t.Context(), db, "hotel"))

	for _, key := range []string{"kept", "undone"} {
		db.run("BEGIN")
		db.enqueue(key, "{}")
		db.run("SELECT outbox.cancel('hotel', $1)", key)
		db.run("PREPARE TRANSACTION '" + key + "'")
	}
	assert.Empty(t, db.keys())
	db.run("COMMIT PREPARED 'kept'")
	db.run("ROLLBACK PREPARED 'undone'")
	assert.Equal(t, []string{"kept"}, column[string](db, "SELECT key FROM outbox.reservations WHERE cancel_requested"))
	assert.Equal(t, 2, value[int](db, "SELECT count(*) FROM outbox.river_job"))
}

func TestOneKeyFromManySessionsIsOneReservation(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.run("BEGIN")
	db.enqueue("o-1", `{"from": "a transaction that rolls back"}`)
	const sessions = 8
	var running sync.WaitGroup
	for range sessions {
		other := db.another()
		running.Go(func() {
			var status string
			assert.NoError(t, other.QueryRow(t.Context(), "SELECT outbox.enqueue('hotel', 'o-1', '{}')").Scan(&status))
			assert.Equal(t, "PENDING", status)
		})
	}
	const waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
	assert.Eventually(t, func() bool { return value[int](db, waiting) == sessions }, time.Minute, 10*time.Millisecond)
	db.run("ROLLBACK")
	running.Wait()
	assert.Equal(t, []string{"o-1"}, db.keys())
}

func TestRepeatIsJudgedByThePayloadsValue(t *testing.T) {
	t.Parallel()
	db := installed(t)
	for i, pair := range []struct {
		first, again string
		same         bool
	}{
		{`{"a": 1, "b": {"c": 2, "d": 3}}`, `{"b":{"d":3,"c":2},"a":1}`, true},
		{`{"name": "é"}`, `{"name": "\u00e9"}`, true},
		{`{"n": 1.50}`, `{"n": 15e-1}`, true},
		{`{"n": 12345678901234567890123456789}`, `{"n": 12345678901234567890123456788}`, false},
		{`{"n": 0.10000000000000000000001}`, `{"n": 0.1}`, false},
		{`{"n": 1}`, `{"n": "1"}`, false},
		{`[1, 2]`, `[2, 1]`, false},
		{`{"a": null}`, `{}`, false},
	} {
		key := fmt.Sprint(i)
		db.enqueue(key, pair.first)
		db.set(key, "status = 'UNKNOWN'")
		if pair.same {
			assert.Equal(t, "UNKNOWN", db.enqueue(key, pair.again))
		} else {
			db.refuses("OB002", "SELECT outbox.enqueue('hotel', $1, $2)", key, pair.again)
		}
		assert.Equal(t, pair.first, value[string](db, "SELECT payload::text FROM outbox.reservations WHERE key = $1", key))
	}
	assert.Len(t, db.keys(), 8)
}

func TestProvidersHaveTheirOwnKeysAndEachReservationARandomIdempotencyKey(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.run("SELECT outbox.enqueue('hotel', 'o-1', '[1]'), outbox.enqueue('flight', 'o-1', '[2]')")
	assert.Equal(t, 2, value[int](db, "SELECT count(DISTINCT idempotency_key::uuid) FROM outbox.reservations"))
}

func TestJobIsDueWhenThereIsSomethingToDo(t *testing.T) {
	t.Parallel()
	db := installed(t)
	for options, want := range map[string]string{
		"priority => NULL": "available 2 00:00:00",
		"priority => 1, run_at => now() - '1h'::interval":  "available 1 00:00:00",
		"run_at => now() + '10s'":                          "available 2 00:00:10",
		"run_at => now() + '2h'":                           "scheduled 2 02:00:00",
		"run_at => now() + '2h', deadline => now() + '1h'": "scheduled 2 01:00:00",
	} {
		db.run("SELECT outbox.enqueue('hotel', $1, '{}', "+options+")", options)
		assert.Equal(t, want, value[string](db, `SELECT concat_ws(' ', state, priority, scheduled_at - created_at)
			FROM outbox.river_job WHERE tags = ARRAY[$1]::varchar[]`, options), options)
	}
}

func TestArgumentsMayComeFromColumnsOfAnyCollation(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.run(`CREATE TABLE orders (provider text COLLATE "POSIX", id text COLLATE "POSIX"); INSERT INTO orders VALUES ('hotel', 'o-1')`)
	for range 2 {
		db.run("SELECT outbox.enqueue(provider, id, '{}', idempotency_key => id, traceparent => id) FROM orders")
	}
	db.set("o-1", "status = 'UNKNOWN'")
	db.run(`SELECT outbox.resolve(provider, id, 'absent', 'looked'), outbox.cancel(provider, id, id),
		outbox.pause(provider), outbox.register_provider(provider) FROM orders`)
	db.refuses("OB006", "SELECT outbox.erase(provider, id) FROM orders")
}

func TestBulkWorkInOneTransactionGrowsLinearly(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.enqueue("first", "{}")
	db.run("ANALYZE outbox.reservation, outbox.state") // makes a scan of the whole table look best
	const calls = 1000
	bulk := fmt.Sprintf(`SELECT outbox.enqueue('hotel', i::text, '{}'), outbox.enqueue('hotel', i::text, '{}'),
		outbox.cancel('hotel', i::text) FROM generate_series(1, %d) i`, calls)
	assert.Less(t, db.rowsRead(bulk), 10*calls)

	db.run("BEGIN;" + bulk)
	assert.LessOrEqual(t, value[int](db, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"), 2)
}

func TestEnqueueWakesTheRelayThoughAnOlderTransactionStaysOpen(t *testing.T) {
	t.Parallel()
	db := installed(t)
	listener, old := db.another(), db.another()
	listener.run(`LISTEN "outbox.river_insert"`)
	old.run("BEGIN; SELECT outbox.enqueue('hotel', 'old', '{}'), pg_sleep(0.1)")
	db.enqueue("new", "{}")

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	notification, err := listener.WaitForNotification(ctx)
	require.NoError(t, err)
	assert.JSONEq(t, `{"queue": "first_hotel"}`, notification.Payload)
}
