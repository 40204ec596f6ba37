package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest/observer"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
)

// inBothForms runs a test with each way to write statuses back to orders.
func inBothForms(t *testing.T, test func(t *testing.T, s shop, writeBack string)) {
	t.Helper()
	for form, writeBack := range map[string]string{
		"short": "write_back: {table: orders, id: id, status: status, ref: ref}",
		"long":  "write_back: UPDATE orders o SET status = c.status, ref = c.provider_ref FROM changes c WHERE o.id = c.subject RETURNING c.key",
	} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			test(t, newShop(t), writeBack)
		})
	}
}

func TestAWriteBackThatCannotBeMadeIsOwedAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	inBothForms(t, func(t *testing.T, s shop, writeBack string) {
		hotel := s.hotel(writeBack)
		hotel.OrderMany("o", 100)
		s.Exec(`ALTER TABLE orders ADD CONSTRAINT stays_pending CHECK (id <> 'o-20' OR status = 'PENDING');
			DELETE FROM orders WHERE id = 'o-30';
			ALTER TABLE orders ENABLE ROW LEVEL SECURITY, ADD hidden boolean NOT NULL DEFAULT false;
			CREATE POLICY shown ON orders USING (NOT hidden);
			UPDATE orders SET hidden = true WHERE id = 'o-40';
			CREATE TABLE shippable (id text, status text, PRIMARY KEY (id, status));
			INSERT INTO shippable VALUES ('o-50', 'PENDING');
			ALTER TABLE orders ADD shipped text, ADD FOREIGN KEY (shipped, status) REFERENCES shippable DEFERRABLE INITIALLY DEFERRED;
			UPDATE orders SET shipped = id WHERE id = 'o-50'`)
		service := s.Begin()
		_, err := service.Exec(t.Context(), "SELECT FROM orders WHERE id = 'o-10' FOR UPDATE")
		require.NoError(t, err)
		s.StartRelay()

		causes := map[string]string{"o-10": "lock", "o-20": "stays_pending", "o-30": "missing", "o-40": "row-level security", "o-50": "foreign key"}
		for key, cause := range causes {
			s.AwaitSQL("SELECT write_back_owed AND write_back_error ~ $2 FROM outbox.reservations WHERE key = $1", key, cause)
			require.Equal(t, outbox.Confirmed, hotel.Get(key).Status, key)
		}
		s.AwaitSQL("SELECT count(*) = 95 FROM orders WHERE status = 'CONFIRMED'")
		require.Equal(t, len(causes), s.Count("SELECT count(*) FROM outbox.reservations WHERE open"))

		// An owed write-back does not stop its own reservation either, and only the newest status is written.
		hotel.Cancel("o-10")
		hotel.AwaitStatus("o-10", outbox.Cancelled)
		require.NoError(t, service.Commit(t.Context()))
		s.Exec("ALTER TABLE orders DROP CONSTRAINT stays_pending")
		s.Exec(`INSERT INTO orders VALUES ('o-30'); UPDATE orders SET hidden = false WHERE hidden;
			INSERT INTO shippable VALUES ('o-50', 'CONFIRMED')`)
		s.AwaitSettled()
		s.RequireOrdersAgree()
		require.Equal(t, 101, hotel.Stats().Calls)
	})
}

func TestTheServiceIsNeverADeadlocksVictimBecauseOfTheRelay(t *testing.T) {
	t.Parallel()
	inBothForms(t, func(t *testing.T, s shop, writeBack string) {
		const orders = 200
		ctx := t.Context()
		hotel := s.hotel(writeBack)
		hotel.Configure(func(c *sim.Config) { c.Rates = sim.Rates{sim.Create: {sim.DropAfter: 0.1}} })
		hotel.OrderMany("o", orders)

		// The service has one session, so any deadlock would involve the relay.
		var done atomic.Bool
		var service sync.WaitGroup
		stop := func() { done.Store(true); service.Wait() }
		defer stop()
		service.Go(func() {
			for random := rand.New(rand.NewPCG(1, 2)); !done.Load(); {
				assert.NoError(t, pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
					for _, i := range random.Perm(orders)[:40] {
						if _, err := tx.Exec(ctx, "UPDATE orders SET id = id WHERE id = $1", fmt.Sprint("o-", i+1)); err != nil {
							return err
						}
						time.Sleep(time.Millisecond)
					}
					return nil
				}))
			}
		})
		replica := s.StartRelay()
		s.AwaitSQL("SELECT count(*) = $1 FROM outbox.reservations WHERE status = 'CONFIRMED'", orders)
		s.Exec("SELECT outbox.cancel(provider, key) FROM outbox.reservations")
		s.AwaitSQL("SELECT count(*) = $1 FROM outbox.reservations WHERE status = 'CANCELLED'", orders)
		s.AwaitSQL("SELECT count(*) > $1 / 2 FROM orders WHERE status = 'CANCELLED'", orders)
		stop()
		s.AwaitSettled()
		s.RequireOrdersAgree()
		require.Zero(t, replica.Logs.Filter(func(entry observer.LoggedEntry) bool {
			return strings.Contains(fmt.Sprint(entry.ContextMap()), "deadlock")
		}).Len(), "the relay gives way before Postgres has to choose")
	})
}

func TestTheRelayGivesWayInACycleOfLocks(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	// The write-back takes the order, and then waits until the service wants that order too.
	s.Exec(`CREATE TABLE stock (rooms int); INSERT INTO stock VALUES (10);
		CREATE FUNCTION await_the_service() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) LOOP
				PERFORM pg_sleep(0.001);
			END LOOP;
		END $$`)
	s.GrantRelay("SELECT, UPDATE ON stock")
	hotel := s.hotel(`write_back:
  - UPDATE orders o SET status = c.status, ref = c.provider_ref FROM changes c WHERE o.id = c.subject
  - SELECT await_the_service() FROM changes, stock WHERE rooms = 10
  - UPDATE stock SET rooms = rooms - 1 FROM changes`)
	service := s.Begin()
	_, err := service.Exec(ctx, "UPDATE stock SET rooms = 20")
	require.NoError(t, err)
	s.StartRelay(func(o *relay.Options) { o.WriteBackTimeout = time.Hour })
	hotel.Order("o-1")
	s.AwaitSQL("EXISTS (SELECT FROM pg_stat_activity WHERE usename = $1 AND wait_event = 'PgSleep')", s.RelayRole)

	_, err = service.Exec(ctx, "UPDATE orders SET id = id")
	require.NoError(t, err)
	require.NoError(t, service.Commit(ctx))
	s.AwaitSettled()
	s.RequireOrdersAgree()
	require.Equal(t, 19, s.Count("SELECT rooms FROM stock"))
}

func TestAnOwedWriteBackOutlivesItsReplica(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	s.Exec("SELECT outbox.enqueue('hotel', 'o-1', '{}')")
	replica := s.StartRelay()
	s.AwaitSQL("SELECT write_back_owed FROM outbox.reservations")
	replica.Stop()
	s.Exec("INSERT INTO orders VALUES ('o-1')")
	s.StartRelay()
	s.AwaitSettled()
	s.RequireOrdersAgree()
	require.Equal(t, 1, hotel.Stats().Calls)
}

func TestAStatusAndItsWriteBackCommitTogether(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	s.StartRelay(func(o *relay.Options) { o.WriteBackTimeout = time.Minute })
	hotel.Order("o-1")
	s.AwaitSettled()
	require.True(t, relaytest.Value[bool](s.World, "SELECT o.xmin = e.xmin FROM orders o, outbox.event e"))
}
