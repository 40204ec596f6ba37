package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/relay"
)

// holdsCreates books, and answers only on Release. It does not deduplicate, so any repeat shows.
var holdsCreates = sim.Config{Mode: sim.None, Hook: sim.Script{sim.Create: {sim.HoldAfter}}.Hook()}

func TestAKilledReplicasReservationsAreWorkedAgainSoon(t *testing.T) {
	t.Parallel()
	for name, twoReplicas := range map[string]bool{"by the other replica": true, "after a restart": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const orders = 20
			s := newShop(t)
			hotel := s.provider(holdsCreates, sim.Block{Lookup: true, Timeout: time.Minute, Extra: "retry: {}"})
			victim := s.StartProcess()
			s.AwaitSQL("SELECT leader_id = $1 FROM outbox.river_leader", victim.ID)
			hotel.OrderMany("o", orders)
			hotel.AwaitHeldCalls(orders)
			if twoReplicas {
				s.StartProcess()
			}

			victim.Kill()
			killed := time.Now()
			if !twoReplicas {
				s.StartProcess()
			}
			s.AwaitSettled()
			var slowest time.Duration
			for i := 1; i <= orders; i++ {
				calls := hotel.Calls(fmt.Sprint("o-", i))
				require.Equal(t, []sim.Operation{sim.Create, sim.Lookup}, operations(calls))
				slowest = max(slowest, calls[1].At.Sub(killed))
			}
			s.RequireOrdersAgree()
			t.Logf("all were worked again %s after the kill", slowest.Round(time.Millisecond))
			if full {
				require.Less(t, slowest, 10*time.Second)
			}
		})
	}
}

func TestASlowCallOnALiveReplicaIsNeverTakenOver(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(holdsCreates, sim.Block{Lookup: true, Timeout: 5 * time.Minute})
	s.StartRelay()
	hotel.Order("slow")
	hotel.AwaitHeldCalls(1)

	// A neighbour's death makes every replica search for jobs to take over, once the call is old.
	s.StartRelay()
	s.AwaitSQL("SELECT last_attempt_at + $1 < now() FROM outbox.reservations", store.DeadAfter+time.Second)
	for range 2 {
		s.Exec("INSERT INTO outbox.replica VALUES ('dead', '', '{}', '{}', now(), now() - interval '1 minute')")
		s.AwaitSQL("NOT EXISTS (SELECT FROM outbox.replica WHERE id = 'dead')")
	}
	s.awaitHeartbeats()
	hotel.Release()
	s.AwaitSettled()
	require.Equal(t, []string{"create confirmed"}, hotel.History("slow"))
}

func TestSIGTERMLetsCallsInFlightFinishAndStartsNoMore(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(holdsCreates, sim.Block{Timeout: time.Minute, Extra: "concurrency: 5"})
	hotel.OrderMany("o", 20)
	replica := s.StartProcess()
	hotel.AwaitHeldCalls(5)
	replica.Signal(syscall.SIGTERM)
	s.Await("it is stopping", func() bool { return strings.Contains(replica.Log(), "the relay is stopping") })
	s.AwaitSQL("SELECT count(*) = 5 FROM outbox.river_job WHERE state = 'running'")
	hotel.Configure(func(c *sim.Config) { c.Hook = nil })
	hotel.Release()

	require.Zero(t, replica.Wait())
	require.Equal(t, 5, hotel.Stats().Calls)
	require.Equal(t, 5, s.Count("SELECT count(*) FROM orders WHERE status = 'CONFIRMED'"))
	require.Zero(t, s.Count("SELECT count(*) FROM outbox.river_job WHERE state = 'running'"))
	require.Zero(t, s.Count("SELECT count(*) FROM outbox.replicas"))

	s.StartRelay()
	s.AwaitSettled()
	require.Equal(t, 20, hotel.Stats().Calls)
}

func TestAFrozenReplicaThatThawsChangesNoStatus(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	// The long timeout keeps the frozen replica's answers waiting for it.
	hotel := s.provider(holdsCreates, sim.Block{Lookup: true, Cancel: true, Timeout: 5 * time.Minute})
	blind := s.provider(holdsCreates, sim.Block{Name: "blind", Timeout: 5 * time.Minute})
	frozen := s.StartProcess()
	hotel.Order("cancelled-meanwhile")
	blind.Order("in-review")
	hotel.AwaitHeldCalls(1)
	blind.AwaitHeldCalls(1)
	frozen.Freeze()

	s.StartRelay()
	hotel.Cancel("cancelled-meanwhile")
	cancelled := hotel.AwaitStatus("cancelled-meanwhile", outbox.Cancelled)
	blind.AwaitReview("in-review", "unresolved")
	hotel.Release()
	blind.Release()
	frozen.Signal(syscall.SIGCONT)

	s.awaitHistory("cancelled-meanwhile", "late_answer", "confirmed")
	require.Equal(t, cancelled.Version, hotel.Get("cancelled-meanwhile").Version)
	require.Equal(t, "CANCELLED", s.order("cancelled-meanwhile"))
	// What it saw is not lost: a person is shown the booking.
	seen := blind.AwaitReview("in-review", "unrecorded_booking")
	require.Equal(t, outbox.Unknown, seen.Status)
	require.Equal(t, blind.Held("in-review")[0].Ref, seen.ProviderRef)
}

func TestAReplicaFrozenBetweenClaimAndSendSendsNothingLate(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Lookup: true, Timeout: timeout, MaxLag: maxLag})
	// A claim waits in this trigger until the replica is frozen, and then commits unheard.
	s.Exec(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
			AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
		CREATE TRIGGER hold AFTER UPDATE ON outbox.state_open EXECUTE FUNCTION hold()`)
	latch := s.Begin()
	_, err := latch.Exec(t.Context(), "SELECT pg_advisory_xact_lock(1)")
	require.NoError(t, err)
	frozen := s.StartProcess("--statement-timeout=5m")
	hotel.Order("o-1")
	s.AwaitSQL("EXISTS (SELECT FROM pg_stat_activity WHERE usename = $1 AND wait_event = 'advisory')", s.RelayRole)
	frozen.Freeze()
	require.NoError(t, latch.Rollback(t.Context()))
	s.AwaitSQL("SELECT call_in_flight = 'create' FROM outbox.reservations")

	// Another replica proves the absence, so a late create would leave an orphan.
	hotel.Cancel("o-1")
	s.StartRelay()
	hotel.AwaitStatus("o-1", outbox.Cancelled)
	frozen.Signal(syscall.SIGCONT)
	s.awaitHistory("o-1", "late_answer", "not_sent")
	require.Empty(t, hotel.Calls("o-1", sim.Create))
}

// stallsOnce lets its first call's time run out at the last moment, and hides the context's end
// from it, as a timer that has not fired yet would.
type stallsOnce struct {
	provider.Provider
	once sync.Once
}

func (p *stallsOnce) Prepare(op provider.Operation, r provider.Reservation) (provider.Call, error) {
	call, err := p.Provider.Prepare(op, r)
	send := call.Send
	call.Send = func(ctx context.Context, sendBy time.Time) provider.Answer {
		p.once.Do(func() {
			<-ctx.Done()
			ctx = context.WithoutCancel(ctx)
		})
		return send(ctx, sendBy)
	}
	return call, err
}

func TestTheClockIsReadAgainJustBeforeTheBytesAreWritten(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: timeout})
	s.StartRelay(func(o *relay.Options) { o.Routes[0].Provider = &stallsOnce{Provider: o.Routes[0].Provider} })
	hotel.Order("o-1")
	s.AwaitSettled()
	require.Equal(t, "create not_sent", hotel.History("o-1")[0])
	require.Len(t, hotel.Calls("o-1"), 1)
	require.Equal(t, "CONFIRMED", s.order("o-1"))
}
