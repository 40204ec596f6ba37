package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestABrokenOperationHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const stuck = 60 // far more than there are workers
	// Each is a way for a reservation to need one operation after its first create.
	scripts := map[sim.Operation]sim.Script{
		sim.Create: {sim.Create: {sim.RateLimited}}, sim.Lookup: {sim.Create: {sim.DropAfter}}, sim.Cancel: {},
	}
	for broken := range scripts {
		t.Run(string(broken), func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			hotel := s.hotel("concurrency: 2", "breaker: {failures: 1000}", "retry: {initial: 1h, max: 1h}")
			replica := s.StartRelay()
			s.Exec(`SELECT outbox.enqueue('hotel', 'stuck-' || i, $2, subject => 'create') FROM generate_series(1, $1) i`,
				stuck, relaytest.Scripted(scripts[broken]))
			for op, script := range scripts {
				hotel.Place(scripted(string(op), script))
			}
			s.AwaitSQL("SELECT bool_and(attempts = 1 AND call_in_flight IS NULL) FROM outbox.reservations")
			replica.Stop()

			hotel.Configure(func(c *sim.Config) {
				c.Hook = func(call sim.Request) sim.Fault {
					if call.Operation == broken {
						return sim.Unavailable
					}
					return sim.NoFault
				}
			})
			hotel.Settings.Extra = "concurrency: 2\nbreaker: {failures: 2}"
			replica = s.StartRelay()
			bringForward := func(keys string) {
				s.Exec(`SELECT outbox.cancel(provider, key) FROM outbox.reservations WHERE key LIKE $1 AND status = 'CONFIRMED'`, keys)
				s.Exec(`UPDATE outbox.river_job SET state = 'available', scheduled_at = now() WHERE state = 'scheduled' AND tags[1] LIKE $1`, keys)
			}
			bringForward("stuck-%")
			s.Await("the breaker is open", func() bool { return replica.BreakerOpen("hotel") })
			s.AwaitSQL("NOT EXISTS (SELECT FROM outbox.request)")

			for op, status := range map[sim.Operation]outbox.Status{sim.Create: outbox.Confirmed, sim.Lookup: outbox.Confirmed, sim.Cancel: outbox.Cancelled} {
				if op != broken {
					bringForward(string(op))
					hotel.AwaitStatus(string(op), status)
				}
			}
			require.Greater(t, s.Count(`SELECT count(*) FROM outbox.reservations r WHERE key LIKE 'stuck-%'
				AND NOT EXISTS (SELECT FROM outbox.history h WHERE h.key = r.key AND h.http_status = 503)`), stuck/2,
				"they did not wait for the broken operation's turn to come round")
		})
	}
}

func TestAReplicaThatCannotReachTheProviderLeavesItsOrdersToOneThatCan(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel("breaker: {failures: 1}", "concurrency: 50", "retry: {initial: 10ms}")
	hotel.Settings.BaseURL = sim.New(t, sim.Config{Outage: true}).URL
	sick := s.StartRelay()
	hotel.Order("first")
	s.Await("the breaker is open", func() bool { return sick.BreakerOpen("hotel") })
	hotel.OrderMany("o", 100) // by probes alone, these would take over six minutes
	s.AwaitSQL("SELECT count(*) > 90 FROM outbox.river_job WHERE state = 'running'")

	hotel.Settings.BaseURL = ""
	s.StartRelay()
	s.AwaitSettled()
	require.Equal(t, 101, hotel.Stats().Bookings)
}
