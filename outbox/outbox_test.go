package outbox_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// client is one way to reach a database that has the provider hotel.
type client struct {
	outbox.DB
	admin *pgxpool.Pool
	begin func() (tx outbox.DB, commit, rollback func() error)
}

func installed(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool := pgtest.NewPool(t, pgtest.NewDatabase(t))
	require.NoError(t, schema.Migrate(t.Context(), pool, "hotel"))
	return pool
}

func withEachDriver(t *testing.T, test func(*testing.T, client)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, string) client{
		"pgx": openPgx,
		"pgx simple protocol": func(t *testing.T, url string) client {
			return openPgx(t, with(url, "default_query_exec_mode=simple_protocol"))
		},
		"database/sql pgx":    func(t *testing.T, url string) client { return openSQL(t, "pgx", url) },
		"database/sql lib/pq": func(t *testing.T, url string) client { return openSQL(t, "postgres", with(url, "sslmode=disable")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin := installed(t)
			c := open(t, admin.Config().ConnString())
			c.admin = admin
			test(t, c)
		})
	}
}

func with(url, parameter string) string {
	if strings.Contains(url, "?") {
		return url + "&" + parameter
	}
	return url + "?" + parameter
}

func openPgx(t *testing.T, url string) client {
	pool := pgtest.NewPool(t, url)
	return client{DB: pool, begin: func() (outbox.DB, func() error, func() error) {
		ctx := context.Background()
		tx, err := pool.Begin(ctx)
		require.NoError(t, err)
		t.Cleanup(func() { _ = tx.Rollback(ctx) })
		return tx, func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) }
	}}
}

func openSQL(t *testing.T, driver, url string) client {
	db, err := sql.Open(driver, url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return client{DB: outbox.SQL(db), begin: func() (outbox.DB, func() error, func() error) {
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		return outbox.SQL(tx), tx.Commit, tx.Rollback
	}}
}

func request(key string) outbox.Request {
	return outbox.Request{Provider: "hotel", Key: key, Payload: `{"room": "12"}`}
}

func enqueue(t *testing.T, db outbox.DB, key string) {
	t.Helper()
	status, err := outbox.Enqueue(t.Context(), db, request(key))
	require.NoError(t, err)
	require.Equal(t, outbox.Pending, status)
}

// set changes a reservation's state as the relay would.
func set(t *testing.T, pool *pgxpool.Pool, key, assignments string) {
	t.Helper()
	_, err := pool.Exec(t.Context(), "UPDATE outbox.state SET "+assignments+" WHERE id = outbox.find('hotel', $1)", key)
	require.NoError(t, err)
}

func text(t *testing.T, db outbox.DB, query string, args ...any) (value string) {
	t.Helper()
	require.NoError(t, db.QueryRow(t.Context(), query, args...).Scan(&value))
	return value
}

func keys(t *testing.T, db outbox.DB) string {
	t.Helper()
	return text(t, db, "SELECT coalesce(string_agg(key, ' ' ORDER BY id), '') FROM outbox.reservations")
}

func TestEnqueueSharesTheFateOfTheCallersTransaction(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c client) {
		for _, key := range []string{"kept", "undone"} {
			tx, commit, rollback := c.begin()
			enqueue(t, tx, key)
			_, err := outbox.EnqueueBatch(t.Context(), tx, []outbox.Request{request(key + "-batch")})
			require.NoError(t, err)
			assert.NotContains(t, keys(t, c.admin), key)
			_, err = outbox.Wait(t.Context(), tx, "hotel", key, time.Hour)
			require.ErrorIs(t, err, outbox.ErrInvalid, "it could only wait in vain")
			require.NoError(t, map[string]func() error{"kept": commit, "undone": rollback}[key]())
		}
		assert.Equal(t, "kept kept-batch", keys(t, c))
	})
}

func TestEveryOptionAndKindOfPayloadIsStoredAsGiven(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c client) {
		const stored = `{"n": 12345678901234567890.10, "s": "'\"\\<é>$1"}`
		const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		runAt := time.Date(2100, 1, 2, 3, 4, 5, 678901999, time.FixedZone("", 3600))
		for i, payload := range []any{
			stored, []byte(stored), json.RawMessage(stored),
			map[string]any{"n": json.Number("12345678901234567890.10"), "s": `'"\<é>$1`},
		} {
			full := func(key string) outbox.Request {
				return outbox.Request{
					Provider: "hotel", Key: key, Payload: payload, Subject: "s", RunAt: runAt, Deadline: runAt.Add(time.Hour),
					OrderingKey: "line", Priority: 4, IdempotencyKey: "i" + key, Traceparent: trace,
				}
			}
			single, batched := fmt.Sprint(`'single"`, i), fmt.Sprint(`{batched\`, i)
			_, err := outbox.Enqueue(t.Context(), c, full(single))
			require.NoError(t, err)
			_, err = outbox.EnqueueBatch(t.Context(), c, []outbox.Request{full(batched)})
			require.NoError(t, err)
			for _, key := range []string{single, batched} {
				assert.Equal(t, stored+" s 2100-01-02 02:04:05.678901 01:00:00 line 4 i"+key+" "+trace, text(t, c.admin, `
					SELECT concat_ws(' ', payload, subject, run_at AT TIME ZONE 'UTC', deadline - run_at, ordering_key,
					                 priority, idempotency_key, traceparent)
					FROM outbox.reservations WHERE key = $1`, key))
			}
		}

		plain := request("plain")
		plain.Traceparent = "\xff\x00"
		_, err := outbox.Enqueue(t.Context(), c, plain)
		require.NoError(t, err)
		assert.Equal(t, "plain 2", text(t, c, `SELECT concat_ws(' ', subject, run_at, deadline, ordering_key, priority, traceparent)
			FROM outbox.reservations WHERE key = 'plain'`))
	})
}

func TestBatchKeepsItsOrderAndIsAllOrNothing(t *testing.T) {
	t.Parallel()
	pool := installed(t)
	enqueue(t, pool, "known")
	set(t, pool, "known", "status = 'UNKNOWN'")

	statuses, err := outbox.EnqueueBatch(t.Context(), pool, []outbox.Request{request("z"), request("known"), request("a"), request("z")})
	require.NoError(t, err)
	assert.Equal(t, []outbox.Status{outbox.Pending, outbox.Unknown, outbox.Pending, outbox.Pending}, statuses)

	_, err = outbox.EnqueueBatch(t.Context(), pool, []outbox.Request{request("new"), {Provider: "hotel", Key: "a", Payload: "[]"}})
	require.ErrorIs(t, err, outbox.ErrConflict)
	statuses, err = outbox.EnqueueBatch(t.Context(), pool, nil)
	require.NoError(t, err)
	assert.Empty(t, statuses)
	assert.Equal(t, "known z a", keys(t, pool))
}

func TestEachRefusalIsATypedError(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c client) {
		ctx := t.Context()
		enqueue(t, c, "o-1")
		for i, refused := range []struct {
			want          error
			provider, key string
			payload       any
		}{
			{outbox.ErrUnknownProvider, "hotl", "k", "{}"},
			{outbox.ErrConflict, "hotel", "o-1", "{}"},
			{outbox.ErrTooLarge, "hotel", strings.Repeat("k", 256), "{}"},
			{outbox.ErrInvalid, "hotel", "", "{}"},
			{outbox.ErrInvalid, "hotel", "k\xff", "{}"},
			{outbox.ErrInvalid, "hotel", "k\x00", "{}"},
			{outbox.ErrInvalid, "hotel", "k", nil},
			{outbox.ErrInvalid, "hotel", "k", map[string]int(nil)},
			{outbox.ErrInvalid, "hotel", "k", "not JSON"},
			{outbox.ErrInvalid, "hotel", "k", `"\u0000"`},
			{outbox.ErrInvalid, "hotel", "k", `"\ud800"`},
			{outbox.ErrInvalid, "hotel", "k", `1e999999`},
			{outbox.ErrInvalid, "hotel", "k", make(chan int)},
		} {
			r := outbox.Request{Provider: refused.provider, Key: refused.key, Payload: refused.payload}
			_, err := outbox.Enqueue(ctx, c, r)
			assert.ErrorIs(t, err, refused.want, i)
			_, err = outbox.EnqueueBatch(ctx, c, []outbox.Request{r})
			assert.ErrorIs(t, err, refused.want, i)
		}
		assert.Equal(t, "o-1", keys(t, c))

		_, err := outbox.Get(ctx, c, "hotel", "o-2")
		assert.ErrorIs(t, err, outbox.ErrNotFound)
		_, err = outbox.Cancel(ctx, c, "hotel", "o-2", "")
		assert.ErrorIs(t, err, outbox.ErrNotFound)
		assert.NotErrorIs(t, err, outbox.ErrInvalid)

		absent := outbox.Resolution{Verdict: outbox.VerdictAbsent, Note: "looked"}
		_, err = outbox.Resolve(ctx, c, "hotel", "o-1", absent)
		assert.ErrorIs(t, err, outbox.ErrWrongVerdict)
		set(t, c.admin, "o-1", "status = 'UNKNOWN', quiet_at = now() + '1h'")
		_, err = outbox.Resolve(ctx, c, "hotel", "o-1", absent)
		assert.ErrorIs(t, err, outbox.ErrTooEarly)
		var driverError interface{ SQLState() string }
		require.ErrorAs(t, err, &driverError)
		assert.Equal(t, "OB006", driverError.SQLState())
	})
}

func TestErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	url := pgtest.NewDatabase(t)
	pool := pgtest.NewPool(t, url)
	_, err := outbox.Enqueue(t.Context(), pool, request("o-1"))
	assert.ErrorContains(t, err, "outbox-relay migrate")

	require.NoError(t, schema.Migrate(t.Context(), pool))
	_, err = outbox.Enqueue(t.Context(), pool, request("o-1"))
	assert.ErrorContains(t, err, "Add it to relay.yaml")

	_, stranger := pgtest.NewRole(t, url)
	_, err = outbox.Get(t.Context(), pgtest.NewPool(t, stranger), "hotel", "o-1")
	assert.ErrorContains(t, err, "outbox.grant_access")
}
