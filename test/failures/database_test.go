// Package failures holds end-to-end tests of what has gone wrong for users of other outboxes and
// queues, of a restore from a backup, and of secrets.
package failures

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

func TestTheDatabaseTurnsReadOnlyAfterTheProviderSaidYes(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{Mode: simulator.None}, simulator.Block{Timeout: time.Minute})
	relay := w.StartRelay()
	setReadOnly := func(on bool) {
		w.Exec(fmt.Sprintf("ALTER ROLE %s SET default_transaction_read_only = %t", w.RelayRole, on))
	}
	readOnly := regexp.MustCompile("read.only")
	hotel.Order("o-1", simulator.HoldAfter)
	hotel.AwaitHeldCalls(1)

	// Each new session is read-only for good, and the heartbeat's own notices nothing.
	setReadOnly(true)
	w.Exec(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE usename = $1 AND query NOT LIKE '%INSERT INTO outbox.replica %'`, w.RelayRole)
	hotel.Release()
	w.Await("the relay has tried to record the answer", func() bool {
		for _, line := range relay.Logs.FilterMessageSnippet("the database failed").All() {
			if readOnly.MatchString(fmt.Sprint(line.ContextMap())) {
				return true
			}
		}
		return false
	})
	require.Equal(t, outbox.Pending, hotel.Get("o-1").Status)

	setReadOnly(false)
	w.AwaitSettled()
	require.Equal(t, []string{"create confirmed"}, hotel.History("o-1"))
	hotel.RequireLedgerAgrees()
	w.RequireOrdersAgree()
}

// A crash can undo River's fetch where synchronous_commit is off, and the job then has two workers.
func TestTwoWorkersOfOneJobDoNotTakeEachOthersClaimsForEver(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{Mode: simulator.None}, simulator.Block{Lookup: true, Timeout: time.Minute})
	w.StartRelay()
	hotel.Order("o-1", simulator.HoldAfter)
	hotel.AwaitHeldCalls(1)
	hotel.Configure(func(c *simulator.Config) { c.Latency = 2 * time.Second })
	w.Exec("UPDATE outbox.river_job SET state = 'available'")
	w.Await("the second worker calls", func() bool { return len(hotel.Calls("o-1")) > 1 })
	time.Sleep(time.Second) // each answer now comes in the middle of the other worker's call
	hotel.Release()
	w.Await("it is settled", func() bool {
		require.Less(t, len(hotel.Calls("o-1")), 7)
		return hotel.Get("o-1").Settled()
	})
	hotel.RequireLedgerAgrees()
}

func TestTheTransactionWithTheLowerIDCommitsLast(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
	w.StartRelay()
	slow := w.Begin()
	_, err := slow.Exec(t.Context(), `INSERT INTO orders VALUES ('low'), ('low-in-line');
		SELECT outbox.enqueue('hotel', 'low', '{}'), outbox.enqueue('hotel', 'low-in-line', '{}', ordering_key => 'line')`)
	require.NoError(t, err)
	hotel.Order("high")
	hotel.Place(outbox.Request{Key: "high-in-line", OrderingKey: "line"})
	w.AwaitSettled()
	require.Equal(t, 2, hotel.Stats().Bookings)

	require.NoError(t, slow.Commit(t.Context()))
	w.AwaitSettled()
	require.Equal(t, []string{"low", "low-in-line", "high", "high-in-line"},
		relaytest.Value[[]string](w, "SELECT ARRAY(SELECT key FROM outbox.reservations WHERE status = 'CONFIRMED' ORDER BY id)"))
	hotel.RequireLedgerAgrees()
}

// A batch holds at most 1,000 rows.
func TestMoreUnworkableRowsThanFitInOneBatch(t *testing.T) {
	t.Parallel()
	const bad = 1100
	for name, test := range map[string]struct{ path, setUp, symptom string }{
		"no request can be built": {
			path:    `"/${key.startsWith('bad') ? payload.missing : 'reservations'}"`,
			symptom: "review_reason = 'invalid_request'",
		},
		"the order does not exist": {
			path:    "/reservations",
			setUp:   "DELETE FROM orders",
			symptom: "write_back_owed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := relaytest.New(t)
			hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
			hotel.Entry = entry(hotel.URL, `create: {query: {reference: "${key}"}, path: `+test.path+", "+confirmsOn201+"}")
			hotel.OrderMany("bad", bad)
			w.Exec(test.setUp)
			hotel.OrderMany("good", 20)
			w.StartRelay()
			w.AwaitSQL("SELECT count(*) = 20 FROM orders WHERE id LIKE 'good%' AND status = 'CONFIRMED'")
			w.AwaitSQL("SELECT count(*) = $1 FROM outbox.reservations WHERE "+test.symptom, bad)
		})
	}
}

func TestANewlyOwedWriteBackGoesBeforeThoseKnownToFail(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
	w.Exec("ALTER TABLE orders ADD CHECK (id NOT LIKE 'bad%' OR status = 'PENDING')")
	hotel.OrderMany("bad", 2000)
	w.Exec(`DELETE FROM outbox.river_job;
		UPDATE outbox.state SET status = 'CONFIRMED', settled_at = now(), next_operation = NULL, next_attempt_at = NULL,
		                        write_back_at = now(), write_back_failures = 10`)
	// A sequence is not rolled back, so only the first write of a good order fails.
	w.Exec("CREATE SEQUENCE writes; ALTER TABLE orders ADD CHECK (CASE WHEN id = 'good' AND status <> 'PENDING' THEN nextval('writes') > 1 END)")
	w.GrantRelay("USAGE ON SEQUENCE writes")
	hotel.Order("good")
	w.StartRelay()
	w.AwaitSQL("SELECT status = 'CONFIRMED' FROM orders WHERE id = 'good'")
	require.Positive(t, w.Count("SELECT count(*) FROM outbox.state WHERE write_back_failures = 10"))
	w.AwaitSQL("EXISTS (SELECT FROM outbox.state WHERE write_back_failures > 10)")
}

// holdSnapshot keeps vacuum from removing any row that dies from now on.
func holdSnapshot(tb testing.TB, w *relaytest.World) pgx.Tx {
	tx := w.Begin()
	_, err := tx.Exec(tb.Context(), "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM orders")
	require.NoError(tb, err)
	return tx
}

func TestALongTransactionHoldsASnapshotOpenUnderLoad(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
	process := w.StartProcess()
	holdSnapshot(t, w)
	const rounds = 10
	for round := range rounds {
		hotel.OrderMany(fmt.Sprint("round", round), 100)
		w.AwaitSettled()
	}
	hotel.RequireLedgerAgrees()
	w.RequireOrdersAgree()

	// The relay's role may not see the service's session, and the alert's metric must show it all the same.
	lag := regexp.MustCompile(`(?m)^outbox_vacuum_lag_transactions (\S+)$`)
	w.Await("the metric names the cause", func() bool {
		match := lag.FindStringSubmatch(fetch(t, loggedURL(t, process, "metrics_url")+"/metrics"))
		require.NotNil(t, match)
		transactions, err := strconv.ParseFloat(match[1], 64)
		return err == nil && transactions >= 3*rounds
	})
}

func TestAnOrderThatCommitsLongAfterItsTransactionBeganIsBooked(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
	w.StartRelay()
	slow := w.Begin()
	_, err := slow.Exec(t.Context(), "INSERT INTO orders (id) VALUES ('slow'); SELECT outbox.enqueue('hotel', 'slow', '{}')")
	require.NoError(t, err)
	// Newer orders carry the queue's head past it.
	for n, end := 0, time.Now().Add(3*time.Second); time.Now().Before(end); n++ {
		hotel.Order(fmt.Sprint("quick", n))
		w.AwaitSettled()
	}
	require.NoError(t, slow.Commit(t.Context()))
	hotel.AwaitStatus("slow", "CONFIRMED")
	hotel.RequireLedgerAgrees()
}

// Each round of BenchmarkALongTransactionsSlowdown enqueues 1,000 orders and waits until they are booked.
func BenchmarkALongTransactionsSlowdown(b *testing.B) {
	for _, snapshot := range []bool{false, true} {
		b.Run(fmt.Sprint("snapshot=", snapshot), func(b *testing.B) {
			w := relaytest.New(b)
			hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
			w.StartProcess()
			if snapshot {
				holdSnapshot(b, w)
			}
			orders := 0
			for ; b.Loop(); orders += 1000 {
				hotel.OrderMany(fmt.Sprint("from", orders), 1000)
				for hotel.Stats().Bookings < orders+1000 {
					time.Sleep(time.Millisecond)
				}
			}
			b.ReportMetric(float64(orders)/b.Elapsed().Seconds(), "orders/s")
		})
	}
}
