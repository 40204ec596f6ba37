package relaytest

import (
	"cmp"
	"context"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

// Provider is a simulator, and the reservations that are enqueued for it.
type Provider struct {
	*simulator.Simulator
	Name string
	// Settings are read whenever a relay starts.
	Settings simulator.Block
	// Entry, if set, stands in for Settings: the provider's whole entry in relay.yaml, unindented.
	Entry string

	w *World
}

// AddProvider starts a simulator and registers it, as "hotel" unless the block names it. Unless
// the block's Extra has those settings, retries are quick and statuses are written back to orders;
// "retry: {}" gives the relay's defaults.
func (w *World) AddProvider(config simulator.Config, block simulator.Block) *Provider {
	w.t.Helper()
	block.Name = cmp.Or(block.Name, "hotel")
	p := &Provider{Simulator: simulator.New(w.t, config), Name: block.Name, Settings: block, w: w}
	w.Exec("SELECT outbox.register_provider($1)", p.Name)
	w.providers = append(w.providers, p)
	return p
}

func (p *Provider) yaml() string {
	if p.Entry != "" {
		return "  " + p.Name + ":" + strings.ReplaceAll("\n"+p.Entry, "\n", "\n    ") + "\n"
	}
	block := p.Settings
	if !strings.Contains(block.Extra, "retry:") {
		block.Extra = "retry: {initial: 20ms, max: 300ms}\n" + block.Extra
	}
	if !strings.Contains(block.Extra, "write_back:") {
		block.Extra = "write_back: {table: orders, id: id, status: status, ref: ref}\n" + block.Extra
	}
	return p.Block(block)
}

// Scripted returns a payload that chooses the faults of its own calls.
func Scripted(script simulator.Script) map[string]simulator.Script {
	return map[string]simulator.Script{"simulate": script}
}

// Order saves an order and enqueues it. Its first creates meet the given faults.
func (p *Provider) Order(key string, faults ...simulator.Fault) {
	p.w.t.Helper()
	p.Place(outbox.Request{Key: key}, faults...)
}

// Place is Order with the request's options. A request's own payload stands in for the faults.
func (p *Provider) Place(request outbox.Request, faults ...simulator.Fault) {
	p.w.t.Helper()
	request.Provider = p.Name
	if request.Payload == nil {
		request.Payload = Scripted(simulator.Script{simulator.Create: faults})
	}
	ctx := p.w.t.Context()
	tx, err := p.w.DB.Begin(ctx)
	require.NoError(p.w.t, err)
	defer func() { _ = tx.Rollback(ctx) }()
	_, err = tx.Exec(ctx, "INSERT INTO orders (id) VALUES ($1) ON CONFLICT DO NOTHING", cmp.Or(request.Subject, request.Key))
	require.NoError(p.w.t, err)
	_, err = outbox.Enqueue(ctx, tx, request)
	require.NoError(p.w.t, err)
	require.NoError(p.w.t, tx.Commit(ctx))
}

// OrderMany saves and enqueues PREFIX-1 to PREFIX-count, in that order, in one transaction.
func (p *Provider) OrderMany(prefix string, count int) {
	p.w.t.Helper()
	p.w.Exec(`WITH saved AS (INSERT INTO orders (id) SELECT $2 || '-' || i FROM generate_series(1, $3) i RETURNING id)
		SELECT count(outbox.enqueue($1, id, '{}')) FROM saved`, p.Name, prefix, count)
}

// Cancel asks for a cancel.
func (p *Provider) Cancel(key string) {
	p.w.t.Helper()
	p.w.Exec("SELECT outbox.cancel($1, $2)", p.Name, key)
}

// Resolve gives a verdict, and returns the database's refusal, if any. Ref may be empty.
func (p *Provider) Resolve(key, verdict, ref string) error {
	_, err := p.w.DB.Exec(p.w.t.Context(), "SELECT outbox.resolve($1, $2, $3, 'seen in the ledger', $4)", p.Name, key, verdict, ref)
	return err
}

// Get returns a reservation as it is now.
func (p *Provider) Get(key string) outbox.Reservation {
	p.w.t.Helper()
	reservation, err := outbox.Get(context.Background(), p.w.DB, p.Name, key)
	require.NoError(p.w.t, err)
	return reservation
}

// History returns a reservation's history after the enqueue, in lines such as "create unknown".
func (p *Provider) History(key string) []string {
	p.w.t.Helper()
	return Value[[]string](p.w, `SELECT ARRAY(SELECT operation || ' ' || outcome FROM outbox.history
		WHERE provider = $1 AND key = $2 AND seq > 0 ORDER BY seq)`, p.Name, key)
}

// AwaitStatus waits until a reservation has a status, and returns it as it was then.
func (p *Provider) AwaitStatus(key string, status outbox.Status) (r outbox.Reservation) {
	p.w.t.Helper()
	p.w.Await(key+" is "+string(status), func() bool {
		r = p.Get(key)
		return r.Status == status
	})
	return r
}

// AwaitReview waits until a reservation is in review for a reason, and returns it as it was then.
func (p *Provider) AwaitReview(key, reason string) (r outbox.Reservation) {
	p.w.t.Helper()
	p.w.Await(key+" is in review as "+reason, func() bool {
		r = p.Get(key)
		return r.ReviewReason == reason
	})
	return r
}

// AwaitHeldCalls waits until a number of calls wait for Release.
func (p *Provider) AwaitHeldCalls(count int) {
	p.w.t.Helper()
	p.w.Await("the provider holds its calls", func() bool { return p.Stats().Waiting >= count })
}
