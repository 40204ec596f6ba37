package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

var full bool

func init() {
	flag.BoolFunc("full", "use backlogs of 100,000 and long outages, and check rates and times too; needs an idle machine", func(string) error {
		full, relaytest.Patience = true, 10*time.Minute
		return nil
	})
}

// sized chooses between a quick run and a full one.
func sized[T any](quick, whole T) T {
	if full {
		return whole
	}
	return quick
}

func callsBetween(calls []sim.Call, from, to time.Time) (count int) {
	for _, call := range calls {
		if !call.At.Before(from) && call.At.Before(to) {
			count++
		}
	}
	return count
}

func TestBacklogDelaysNoRetryOrCancel(t *testing.T) {
	t.Parallel()
	backlog := sized(2000, 100_000)
	s := newShop(t)
	hotel := s.provider(sim.Config{Latency: 20 * time.Millisecond},
		sim.Block{Cancel: true, Timeout: time.Minute, Extra: sized("concurrency: 2", "retry: {}")})
	hotel.Order("booked")
	hotel.Order("retried", sim.DropAfter)
	hotel.OrderMany("o", backlog)
	s.StartRelay()
	hotel.AwaitStatus("booked", outbox.Confirmed)

	last, asked := fmt.Sprint("o-", backlog), time.Now()
	hotel.Cancel("booked")
	hotel.Cancel(last)
	undone := hotel.AwaitStatus("booked", outbox.Cancelled)
	withdrawn := hotel.AwaitStatus(last, outbox.Cancelled)
	hotel.AwaitStatus("retried", outbox.Confirmed)
	calls, tries := hotel.Stats().Calls, hotel.Calls("retried")
	require.Less(t, calls, backlog/4)
	require.Empty(t, hotel.Calls(last))
	t.Logf("cancelled in %s, withdrawn in %s, retried after %s with its backoff; %d of %d calls were made by then",
		undone.SettledAt.Sub(asked), withdrawn.SettledAt.Sub(asked), tries[1].At.Sub(tries[0].At), calls, backlog)
}

// rowsWritten counts the rows written by sessions that have ended, so stop the relays first.
func (s shop) rowsWritten() int {
	s.t.Helper()
	s.DB.Reset()
	s.AwaitSQL(`SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'`)
	return s.Count("SELECT sum(n_tup_ins + n_tup_upd + n_tup_del)::int FROM pg_stat_user_tables")
}

func TestBacklogUnderARateLimitThatThreeReplicasShare(t *testing.T) {
	t.Parallel()
	const perSecond, replicas = 100, 3
	backlog, wanted, concurrency := sized(5000, 100_000), sized(400, 3000), sized(10, 100)
	s := newShop(t)
	hotel := s.hotel(fmt.Sprintf("rate_limit: %d/s\nconcurrency: %d", perSecond, concurrency))
	hotel.OrderMany("o", backlog)
	s.Exec("SELECT outbox.pause('hotel')")
	before := s.rowsWritten()
	var running []*relaytest.Relay
	for range replicas {
		running = append(running, s.StartRelay())
	}
	resumed := time.Now()
	s.Exec("SELECT outbox.resume('hotel')")
	s.Await("enough calls are made", func() bool { return hotel.Stats().Calls >= wanted })
	calls := hotel.Ledger().Calls
	for _, replica := range running {
		replica.Stop()
	}

	for i, call := range calls {
		require.LessOrEqual(t, float64(i), 5+perSecond*call.At.Sub(resumed).Seconds(), "call %d came too soon", i)
	}
	require.Equal(t, replicas, s.Count("SELECT count(DISTINCT replica) FROM outbox.tally"), "each replica has a share")
	made, written := hotel.Stats().Calls, s.rowsWritten()-before
	require.Equal(t, made, s.Count("SELECT count(*) FROM outbox.state WHERE token <> 0"), "only what was called was touched")
	// Besides the calls' rows there are heartbeats, and the jobs that workers had in hand.
	require.Less(t, written, 12*made+replicas*(4*concurrency+5*int(time.Since(resumed).Seconds())))
	t.Logf("%d calls wrote %d rows, %.1f each", made, written, float64(written)/float64(made))

	if full {
		var rates []float64
		for _, call := range calls {
			if end := call.At.Add(5 * time.Second); end.Before(calls[len(calls)-1].At) {
				rates = append(rates, float64(callsBetween(calls, call.At, end))/5)
			}
		}
		t.Logf("over any 5 s the provider saw %.1f to %.1f calls a second", slices.Min(rates), slices.Max(rates))
		assert.GreaterOrEqual(t, slices.Min(rates), 90.0)
		assert.LessOrEqual(t, slices.Max(rates), 105.0)
	}
}

func TestBacklogInAnOutageCostsAFewProbes(t *testing.T) {
	t.Parallel()
	backlog, others, outage := sized(600, 100_000), sized(50, 10_000), sized(3*time.Second, time.Minute)
	const failures = 20
	concurrency := sized(20, 100)
	s := newShop(t)
	hotel := s.hotel("retry: {}", fmt.Sprintf("concurrency: %d\nbreaker: {failures: %d}", concurrency, failures))
	other := s.provider(sim.Config{}, sim.Block{Name: "other", Timeout: time.Minute})
	replica := s.StartRelay()
	rateOfOther := func(prefix string) float64 {
		first := other.Stats().Calls
		other.OrderMany(prefix, others)
		s.Await("the other provider's orders are booked", func() bool { return other.Stats().Bookings == first+others })
		calls := other.Ledger().Calls[first:]
		return float64(others) / calls[others-1].At.Sub(calls[0].At).Seconds()
	}
	usual := rateOfOther("before")

	hotel.SetOutage(true)
	hotel.OrderMany("o", backlog)
	began := time.Now()
	s.Await("the breaker is open", func() bool { return replica.BreakerOpen("hotel") })
	meanwhile := rateOfOther("during")
	time.Sleep(time.Until(began.Add(outage)))
	tried, touched := hotel.Stats().Calls, s.Count("SELECT count(*) FROM outbox.state WHERE provider = 'hotel' AND token <> 0")
	probes := int(2*time.Since(began).Seconds()) + 1
	require.LessOrEqual(t, max(tried, touched), concurrency+failures+probes)

	hotel.SetOutage(false)
	recovered := time.Now()
	s.AwaitSettled()
	require.Equal(t, backlog, hotel.Stats().Bookings)
	require.False(t, replica.BreakerOpen("hotel"))
	s.RequireOrdersAgree()

	if full {
		calls := hotel.Ledger().Calls
		back := calls[tried+1000].At.Sub(recovered)
		after := float64(len(calls)-tried-1000) / calls[len(calls)-1].At.Sub(calls[tried+1000].At).Seconds()
		t.Logf("%d calls in the outage; the other provider got %.0f/s before it and %.0f/s during it; "+
			"1,000 calls were made %s after recovery, and then %.0f/s", tried, usual, meanwhile, back, after)
		assert.Less(t, tried, backlog/100)
		assert.Greater(t, meanwhile, usual*0.7)
		assert.Less(t, back, 10*time.Second)
	}
}

func TestBacklogSurvivesAWrongCredentialOrPath(t *testing.T) {
	t.Parallel()
	for mistake, right := range map[string]string{"credential": `"right"`, "path": "/reservations"} {
		t.Run(mistake, func(t *testing.T) {
			t.Parallel()
			backlog := sized(300, 100_000)
			s := newShop(t)
			hotel := s.provider(sim.Config{Token: "right"}, sim.Block{Timeout: time.Minute, Extra: sized("concurrency: 10", "")})
			hotel.OrderMany("o", backlog)
			routes, err := config.Parse("relay.yaml", []byte(strings.Replace(s.YAML(), right, "/wrong", 1)))
			require.NoError(t, err)
			replica := s.StartRelay(func(o *relay.Options) { o.Routes = routes })
			s.Await("the breaker is open", func() bool { return replica.BreakerOpen("hotel") })
			replica.Stop()
			called := relaytest.Value[[]string](s.World, "SELECT array_agg(DISTINCT key) FROM outbox.history WHERE http_status IN (401, 404)")
			require.Less(t, len(called), sized(backlog/3, backlog/100))

			s.StartRelay()
			s.AwaitSQL("NOT EXISTS (SELECT FROM outbox.state_open WHERE review_reason IS NULL)")
			inReview := relaytest.Value[[]string](s.World, "SELECT ARRAY(SELECT key FROM outbox.reservations WHERE status <> 'CONFIRMED')")
			if mistake == "path" { // a 404 does not prove that the call had no effect
				require.ElementsMatch(t, called, inReview)
			} else {
				require.Empty(t, inReview)
			}
			require.Zero(t, s.Count("SELECT count(*) FROM orders WHERE status IN ('REJECTED', 'CANCELLED')"))
			require.Equal(t, backlog-len(inReview), hotel.Stats().Bookings)
			t.Logf("%d of %d were tried before the correction, and %d need review", len(called), backlog, len(inReview))
		})
	}
}
