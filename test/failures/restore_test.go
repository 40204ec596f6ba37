package failures

import (
	"fmt"
	"net/url"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/postgres"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

const waiting, half = 1000, 500

func TestARestoreBooksNothingTwiceAfterRecover(t *testing.T) {
	t.Parallel()
	options := postgres.Options{NoFsync: true}
	stoppedAtEnd := func(server *postgres.Server, err error) *postgres.Server {
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, server.Stop()) })
		return server
	}
	original := stoppedAtEnd(postgres.Start(t.Context(), options))
	w := relaytest.NewAt(t, original.URL("postgres"))
	var providers []*relaytest.Provider
	for _, mode := range []simulator.Mode{simulator.Replay, simulator.Reject, simulator.None} {
		providers = append(providers, addWaitingOrders(w, string(mode), mode, true))
	}
	blind := addWaitingOrders(w, "none-blind", simulator.None, false)
	providers = append(providers, blind)
	backup := stoppedAtEnd(original.Copy(t.Context(), options))
	sameBackup := stoppedAtEnd(original.Copy(t.Context(), options))

	process := w.StartProcess()
	for _, p := range providers {
		w.Await("half are booked", func() bool { return p.Stats().Bookings == half })
	}
	output, err := w.Command("recover").CombinedOutput()
	require.Error(t, err, "recover must refuse while a replica runs")
	require.Contains(t, string(output), "stop them")
	require.Zero(t, w.Count("SELECT count(*) FROM outbox.event WHERE operation = 'recover'"))
	process.Kill()

	moveTo(t, w, backup)
	for _, p := range providers {
		p.Configure(func(c *simulator.Config) { c.Hook = nil })
	}
	for range 2 {
		output, err := w.Command("recover").CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), fmt.Sprint(waiting*len(providers)))
	}
	process = w.StartProcess()
	w.AwaitSQL("SELECT bool_and(status = 'CONFIRMED' OR review_reason IS NOT DISTINCT FROM 'restored') FROM outbox.reservations")
	for _, p := range providers {
		require.Equal(t, half, p.Stats().Bookings, "%s: nothing is booked without a verdict", p.Name)
		if p != blind {
			require.Equal(t, half, w.Count("SELECT count(*) FROM outbox.reservations WHERE provider = $1 AND status = 'CONFIRMED'", p.Name))
		}
	}

	w.Await("a person has settled the rest", func() bool {
		for _, p := range providers {
			giveVerdicts(w, p)
		}
		return w.Count("SELECT count(*) FROM outbox.state_open") == 0
	})
	for _, p := range providers {
		require.Equal(t, waiting, p.Stats().Bookings, p.Name)
		p.RequireLedgerAgrees()
	}
	w.RequireOrdersAgree()
	process.Signal(syscall.SIGTERM)
	require.Zero(t, process.Wait())

	// The control: the same backup without recover.
	moveTo(t, w, sameBackup)
	w.StartProcess()
	w.Await("mode none has booked twice", func() bool { return len(blind.Held("none-blind-1")) == 2 })
}

// addWaitingOrders adds a provider that goes down when it has booked half of its orders.
func addWaitingOrders(w *relaytest.World, name string, mode simulator.Mode, lookup bool) *relaytest.Provider {
	var creates atomic.Int64
	p := w.AddProvider(simulator.Config{Mode: mode, Hook: func(request simulator.Request) simulator.Fault {
		if request.Operation == simulator.Create && creates.Add(1) > half {
			return simulator.Unavailable
		}
		return simulator.NoFault
	}}, simulator.Block{
		Name: name, Lookup: lookup, Timeout: 5 * time.Second, MaxLag: 2 * time.Second, Extra: "retry: {initial: 1m}",
	})
	p.OrderMany(name, waiting)
	return p
}

// moveTo points the world at a server that was restored from a backup of its own.
func moveTo(t *testing.T, w *relaytest.World, server *postgres.Server) {
	address, err := url.Parse(w.RelayURL)
	require.NoError(t, err)
	address.Host = server.Addr()
	w.URL, w.RelayURL = server.URL("postgres"), address.String()
	w.DB = pgtest.NewPool(t, w.URL)
}

// giveVerdicts plays a person who reads the provider's ledger, once the relay can find out no more.
func giveVerdicts(w *relaytest.World, p *relaytest.Provider) {
	keys := relaytest.Value[[]string](w, `SELECT ARRAY(SELECT key FROM outbox.reservations
		WHERE provider = $1 AND open AND review_reason IS NOT NULL AND quiet_at < now()
		  AND next_attempt_at IS NULL AND NOT request_waiting)`, p.Name)
	refs := make([]string, len(keys))
	for i, key := range keys {
		for _, booking := range p.Held(key) {
			refs[i] = booking.Ref
		}
	}
	w.Exec(`SELECT outbox.resolve($1, key, CASE ref WHEN '' THEN 'resend' ELSE 'confirmed' END, 'seen in the ledger', ref)
		FROM unnest($2::text[], $3::text[]) found (key, ref)`, p.Name, keys, refs)
}
