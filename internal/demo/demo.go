// Package demo shows the relay at work between a small shop and three faulty providers, on a
// Postgres of its own. The caller runs the relay.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

const (
	hotel   = "hotel"   // deduplicates by key
	airline = "airline" // does not, but has a lookup
	taxi    = "taxi"    // has neither

	callTimeout = time.Second
	settings    = `retry: {initial: 300ms}
write_back: {table: orders, id: id, status: status, ref: reservation_id}`
)

// Demo is everything but the relay.
type Demo struct {
	// Options are those for the relay.
	Options relay.Options

	out       io.Writer
	server    *postgres.Server
	shop      Shop
	providers map[string]*simulator.Simulator

	mu      sync.Mutex
	touring bool
	changes map[string][]relay.Change // by key
}

// Start sets up the database and the providers. What the demo has to say goes to out.
func Start(ctx context.Context, out io.Writer) (*Demo, error) {
	d := &Demo{out: out, providers: map[string]*simulator.Simulator{}, changes: map[string][]relay.Change{}}
	d.say("Starting a private Postgres, three faulty booking APIs and the relay...")
	var err error
	if d.server, err = postgres.Start(ctx, postgres.Options{NoFsync: true}); err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	d.Options = relay.Options{DatabaseURL: d.server.URL("postgres"), OnChange: d.record}
	if err = d.install(ctx); err == nil {
		err = d.startProviders()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) install(ctx context.Context) (err error) {
	if d.shop.Pool, err = pgxpool.New(ctx, d.Options.DatabaseURL); err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	if err := schema.Migrate(ctx, d.shop.Pool, hotel, airline, taxi); err != nil {
		return err
	}
	return d.shop.CreateTable(ctx)
}

func (d *Demo) startProviders() (err error) {
	file := "providers:\n"
	for name, mode := range map[string]simulator.Mode{hotel: simulator.Replay, airline: simulator.None, taxi: simulator.None} {
		provider, err := simulator.Start(simulator.Config{Mode: mode, Delay: 2 * callTimeout})
		if err != nil {
			return err
		}
		d.providers[name] = provider
		file += provider.Block(simulator.Block{
			Name: name, Lookup: name == airline, Cancel: true, Timeout: callTimeout, MaxLag: 3 * callTimeout, Extra: settings,
		})
	}
	d.Options.Routes, err = config.Parse("relay.yaml", []byte(file))
	return err
}

// Stay says where to look and what to try, and places orders until ctx ends.
func (d *Demo) Stay(ctx context.Context, consoleURL, metricsURL string) {
	d.say("\nThe demo stays up, and places an order each second.\n")
	d.say("  Console    %s/", consoleURL)
	d.say("  River UI   %s/river/", consoleURL)
	if metricsURL != "" {
		d.say("  Metrics    %s/metrics", metricsURL)
	}
	d.say("  Taxi API   %s/ledger  (the truth about the order in review)", d.providers[taxi].URL)
	d.say("\nPlace an order of your own, from another terminal:\n")
	d.say("  export DATABASE_URL='%s'", d.Options.DatabaseURL)
	d.say(`  psql "$DATABASE_URL" -c "INSERT INTO orders (id) VALUES ('mine'); SELECT outbox.enqueue('hotel', 'mine', '{}')"`)
	d.say(`  psql "$DATABASE_URL" -c "SELECT * FROM orders WHERE id = 'mine'"`)
	d.say("\nCtrl-C stops it and removes everything.")
	d.shop.Trickle(ctx, time.Second, []string{hotel, airline}, func(err error) { d.say("An order failed: %v", err) })
}

// Close stops the providers and Postgres, and removes its files. Stop the relay first.
func (d *Demo) Close() error {
	for _, provider := range d.providers {
		provider.Close()
	}
	if d.shop.Pool != nil {
		d.shop.Pool.Close()
	}
	return d.server.Stop()
}

func (d *Demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }
