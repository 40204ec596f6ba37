// Package e2e tests the whole product against real Postgres and a provider over real HTTP. Each
// test ends by comparing every reservation with the provider's own ledger.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

// A provider with these is quiet soon, and a loaded machine still keeps its contract.
const (
	timeout = 2 * time.Second
	maxLag  = time.Second
)

// shop is a world whose providers' ledgers judge the test when it ends.
type shop struct {
	*relaytest.World
	t *testing.T
}

func newShop(t *testing.T, first ...string) shop {
	t.Helper()
	return shop{relaytest.New(t, first...), t}
}

func (s shop) provider(config sim.Config, block sim.Block) *relaytest.Provider {
	s.t.Helper()
	p := s.AddProvider(config, block)
	s.t.Cleanup(p.RequireLedgerAgrees)
	return p
}

// hotel is a provider that deduplicates, can look up and cancel, and has some more settings.
func (s shop) hotel(settings ...string) *relaytest.Provider {
	s.t.Helper()
	return s.provider(sim.Config{}, sim.Block{Lookup: true, Cancel: true, Timeout: time.Minute, Extra: strings.Join(settings, "\n")})
}

func (s shop) order(id string) (status string) {
	s.t.Helper()
	return relaytest.Value[string](s.World, "SELECT status FROM orders WHERE id = $1", id)
}

// at reads one of the times in outbox.reservations.
func (s shop) at(column, key string) time.Time {
	s.t.Helper()
	return relaytest.Value[time.Time](s.World, "SELECT "+column+" FROM outbox.reservations WHERE key = $1", key)
}

func (s shop) awaitQuiet(key string) {
	s.t.Helper()
	s.AwaitSQL("SELECT quiet_at < now() FROM outbox.reservations WHERE key = $1", key)
}

func (s shop) awaitHistory(key, operation, outcome string) {
	s.t.Helper()
	s.AwaitSQL("EXISTS (SELECT FROM outbox.history WHERE key = $1 AND operation = $2 AND outcome = $3)", key, operation, outcome)
}

// awaitHeartbeats waits until every replica has learnt what the database says now.
func (s shop) awaitHeartbeats() {
	s.t.Helper()
	for range 2 { // a replica has acted on one heartbeat by the time that it sends the next
		s.AwaitSQL("SELECT min(seen_at) > $1 FROM outbox.replica", relaytest.Value[time.Time](s.World, "SELECT now()"))
	}
}

// scripted is a request whose calls meet the script's faults.
func scripted(key string, script sim.Script) outbox.Request {
	return outbox.Request{Key: key, Payload: relaytest.Scripted(script)}
}

func operations(calls []sim.Call) (ops []sim.Operation) {
	for _, call := range calls {
		ops = append(ops, call.Operation)
	}
	return ops
}

// placeNaively is what a service does without the relay: it saves the order and calls the provider,
// inside its transaction.
func placeNaively(ctx context.Context, tx pgx.Tx, provider *sim.Simulator, key string, timeout time.Duration) error {
	if _, err := tx.Exec(ctx, "INSERT INTO orders VALUES ($1, 'CONFIRMED')", key); err != nil {
		return fmt.Errorf("save the order: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, provider.URL+"/reservations?reference="+key, strings.NewReader("{}"))
	if err != nil {
		return fmt.Errorf("build the request: %w", err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("book: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		return errors.New("book: " + response.Status)
	}
	return nil
}

// place is the same step with the relay.
func place(ctx context.Context, tx pgx.Tx, key string) error {
	if _, err := tx.Exec(ctx, "INSERT INTO orders (id) VALUES ($1)", key); err != nil {
		return fmt.Errorf("save the order: %w", err)
	}
	_, err := outbox.Enqueue(ctx, tx, outbox.Request{Provider: "hotel", Key: key, Payload: "{}"})
	return err
}
