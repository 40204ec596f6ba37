package chaos

import (
	"net/http"
	"testing"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

const (
	callTimeout = 1500 * time.Millisecond
	lateBy      = 2 * time.Second // so a late effect comes after its caller has given up
	lookupLag   = 300 * time.Millisecond
	keyWindow   = 25 * time.Second // short enough for some keys to be forgotten

	longestFreeze = 7 * time.Second // long enough for the others to take the replica for dead
	longestStall  = 3 * time.Second
	// The promises assume that no request is held up for longer, and one can meet all of these.
	maxLag = longestFreeze + longestStall + lateBy + lookupLag
)

// everydayFaults meet single calls throughout, and are not counted among the campaign's faults.
var everydayFaults = simulator.Rates{
	simulator.Create: {
		simulator.DropBefore: 0.005, simulator.DropAfter: 0.005, simulator.ErrorBefore: 0.005, simulator.ErrorAfter: 0.005,
		simulator.LateAnswer: 0.003, simulator.LateEffect: 0.003, simulator.RateLimited: 0.005, simulator.CachedError: 0.002,
		simulator.SoldOut: 0.02, simulator.Accepted: 0.005, simulator.AcceptedSoldOut: 0.002,
	},
	simulator.Lookup: {simulator.DropBefore: 0.02, simulator.ErrorBefore: 0.02, simulator.LateAnswer: 0.01},
	simulator.Cancel: {
		simulator.DropBefore: 0.02, simulator.DropAfter: 0.02, simulator.ErrorAfter: 0.02,
		simulator.LateEffect: 0.02, simulator.RefuseCancel: 0.01,
	},
}

var writeBacks = []string{
	"write_back: {table: orders, id: id, status: status, ref: ref}",
	"write_back: UPDATE orders o SET status = c.status, ref = c.provider_ref FROM changes c WHERE o.id = c.subject",
}

type provider struct {
	*simulator.Simulator
	name      string
	hasLookup bool
	proxy     *faultproxy.Proxy
}

// startProviders starts one in each idempotency mode, with and without a lookup, and returns their relay.yaml.
func startProviders(t *testing.T, seed uint64) (providers []*provider, config string) {
	config = "providers:\n"
	for i, mode := range []simulator.Mode{simulator.Replay, simulator.Reject, simulator.None} {
		for j, suffix := range []string{"-lookup", "-blind"} {
			p := &provider{name: string(mode) + suffix, hasLookup: j == 0, Simulator: simulator.New(t, simulator.Config{
				Mode: mode, KeyTTL: keyWindow, LookupLag: lookupLag, Delay: lateBy, Rates: everydayFaults, Seed: seed,
				Latency: 300 * time.Millisecond, // so that faults find calls in flight
			})}
			var address string
			p.proxy, address = faultproxy.ForURL(t, p.URL)
			config += p.Block(simulator.Block{
				Name: p.name, BaseURL: address, Lookup: p.hasLookup, Cancel: true, MaxLag: maxLag, Timeout: callTimeout,
				Extra: "concurrency: 40\nretry: {initial: 200ms, max: 2s}\n" + writeBacks[(i+j)%2],
			})
			providers = append(providers, p)
		}
	}
	return providers, config
}

// tell adds the provider's own ledger to the stories.
func (p *provider) tell(all stories) {
	ledger := p.Ledger()
	for _, call := range ledger.Calls {
		s := all.of(call.Key)
		s.called = true
		s.refused = s.refused || call.Status == http.StatusUnprocessableEntity
	}
	for _, booking := range ledger.Bookings {
		s := all.of(booking.Key)
		s.bookings = append(s.bookings, booking)
		s.refused = s.refused || booking.State == simulator.Rejected
	}
}
