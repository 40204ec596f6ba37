package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// setup is the conditions of a run.
type setup struct {
	seed        seed
	simulate    simulator.Config
	duration    time.Duration
	roundTrip   time.Duration // between the worker and Postgres
	settings    []string      // of the database, each "name = value"
	concurrency int           // the relay's
	tune        tuning        // a peer's
	lookup      bool          // whether the relay is told of the provider's lookup
	writeBack   string        // the relay's, in YAML; default: the short form
	https       bool          // whether the provider speaks TLS and HTTP/2
	pipelined   bool          // whether the service sends its transaction in one round trip
	snapshot    bool          // whether a soak keeps one snapshot open throughout
}

// trial is one run of one contender, with a fresh database and a fresh provider.
type trial struct {
	setup

	lab       *lab
	contender *contender
	only      bool // no other run is likely to need this seed
	provider  *simulator.Simulator
	caFile    string // empty without TLS
	database  string
	pool      *pgxpool.Pool

	workerURL   string
	worker      *worker
	metricsAddr string
	placed      int    // the orders are o-1 to o-placed
	goal        string // the status that each must reach
}

const clients = 32

func orderID(n int) string { return "o-" + strconv.Itoa(n) }

// run sets the trial up, measures it, and fails unless every order agrees with the provider's ledger.
func (t *trial) run(ctx context.Context, measure measureFunc) (_ figures, err error) {
	if t.https {
		if t.simulate.Certificate, t.caFile, err = selfSigned(t.lab.dir); err != nil {
			return nil, err
		}
	}
	if t.provider, err = simulator.Start(t.simulate); err != nil {
		return nil, err
	}
	defer t.provider.Close()
	if t.database, err = t.lab.freshDatabase(ctx, t); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.lab.dropDatabase(t.database)) }()
	for _, setting := range t.settings {
		if _, err := t.lab.admin.Exec(ctx, "ALTER DATABASE "+t.database+" SET "+setting); err != nil {
			return nil, fmt.Errorf("set %s: %w", setting, err)
		}
	}
	t.workerURL, t.placed, t.goal = t.lab.server.URL(t.database), t.seed.orders, "CONFIRMED"
	if t.pool, err = pgxpool.New(ctx, t.workerURL+"&pool_max_conns="+strconv.Itoa(clients)); err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	defer t.pool.Close()
	if t.roundTrip > 0 {
		var proxy *faultproxy.Proxy
		if proxy, t.workerURL, err = faultproxy.StartForURL(t.workerURL); err != nil {
			return nil, err
		}
		defer proxy.Close()
		proxy.SetLatency(t.roundTrip)
	}
	defer func() { err = errors.Join(err, t.worker.stop()) }()

	runtime.GC() // of the last run's ledger
	measured, err := measure(ctx, t)
	if err == nil && t.lab.flags.Statements {
		err = t.lab.printStatements(ctx, t.database)
	}
	if err == nil {
		err = t.finish(ctx)
	}
	return measured, err
}

func (t *trial) finish(ctx context.Context) error {
	if t.worker == nil {
		if err := t.startWorker(ctx); err != nil {
			return err
		}
	}
	if _, err := t.awaitOrders(ctx); err != nil {
		return err
	}
	if err := t.worker.stop(); err != nil {
		return err
	}
	return t.verify(ctx)
}

func (t *trial) startWorker(ctx context.Context) error {
	cmd, err := t.contender.command(ctx, t, t.workerURL)
	if err == nil {
		t.worker, err = startWorker(cmd, t.lab.dir)
	}
	return err
}

func (t *trial) placeMany(ctx context.Context, pool *pgxpool.Pool, first, last int) error {
	_, err := pool.Exec(ctx, t.contender.manySQL, pgx.NamedArgs{
		"first": first, "last": last, "padding": t.seed.padding, "providers": t.seed.providers, "orderings": t.seed.orderings,
	})
	if err != nil {
		return fmt.Errorf("place orders: %w", err)
	}
	return nil
}

// await polls until nothing is left. It gives up when the worker ends or makes no progress.
func (t *trial) await(ctx context.Context, what string, left func() (int, error)) error {
	const patience = 2 * time.Minute
	last, changed := 0, time.Now()
	for {
		now, err := left()
		switch {
		case err != nil:
			return fmt.Errorf("wait for %s: %w", what, err)
		case now <= 0:
			return nil
		case now != last:
			last, changed = now, time.Now()
		case time.Since(changed) > patience:
			return fmt.Errorf("wait for %s: stuck at %d left\n%s", what, now, t.worker.logTail())
		}
		if err := t.sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}

func (t *trial) sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-t.worker.ended:
		return errors.New("the worker ended early")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitOrders returns the time at which every order was seen to have reached the goal. So as not
// to slow the run, it leaves Postgres alone until the provider has booked them all.
func (t *trial) awaitOrders(ctx context.Context) (seen time.Time, err error) {
	err = t.await(ctx, "bookings", func() (int, error) { return t.placed - t.provider.Stats().Bookings, nil })
	if err != nil {
		return seen, err
	}
	var open []string
	query, args := "SELECT array_agg(id) FROM orders WHERE status <> $1", []any{t.goal}
	err = t.await(ctx, "orders", func() (int, error) {
		time.Sleep(time.Duration(len(open)) * 20 * time.Microsecond) // look less often while many are open
		seen = time.Now()
		err := t.pool.QueryRow(ctx, query, args...).Scan(&open)
		query, args = "SELECT array_agg(id) FROM orders WHERE status <> $1 AND id = ANY($2)", []any{t.goal, open}
		return len(open), err
	})
	return seen, err
}
