package main

import (
	"context"
	"fmt"
	"runtime"
	"strconv"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/outbox-relay/internal/ops/opstest"
)

// seed describes a database at the start of a run.
type seed struct {
	orders    int // waiting to be worked
	padding   int // bytes added to each payload
	settled   int // finished long ago; the relay only
	providers int // more than one share the orders; the relay only
	orderings int // the number of ordering keys that the orders share; the relay only
}

type templateKey struct {
	contender string
	seed      seed
}

// freshDatabase returns a copy of the trial's template, which it builds the first time. A seed that
// is needed once is not copied. Either way the run starts just after a checkpoint.
func (l *lab) freshDatabase(ctx context.Context, t *trial) (string, error) {
	key := templateKey{t.contender.name, t.seed}
	if template, ok := l.templates[key]; ok {
		return l.copyDatabase(ctx, template)
	}
	name, err := l.copyDatabase(ctx, "template0")
	if err != nil {
		return "", err
	}
	if err := t.fill(ctx, l.server.URL(name)); err != nil {
		return "", err
	}
	if t.only {
		return name, nil
	}
	l.templates[key] = name
	return l.copyDatabase(ctx, name)
}

func (l *lab) copyDatabase(ctx context.Context, template string) (string, error) {
	l.databases++
	name := "bench_" + strconv.Itoa(l.databases)
	if _, err := l.admin.Exec(ctx, "CREATE DATABASE "+name+" STRATEGY FILE_COPY TEMPLATE "+template); err != nil {
		return "", fmt.Errorf("create a database: %w", err)
	}
	return name, nil
}

func (l *lab) dropDatabase(name string) error {
	if _, err := l.admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
		return fmt.Errorf("drop a database: %w", err)
	}
	return nil
}

func (t *trial) fill(ctx context.Context, databaseURL string) error {
	pool, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return fmt.Errorf("connect to the template: %w", err)
	}
	defer pool.Close()
	if _, err := pool.Exec(ctx, sqlFile("orders")); err != nil {
		return fmt.Errorf("create the orders table: %w", err)
	}
	if err := t.contender.install(ctx, t, pool); err != nil {
		return fmt.Errorf("install the schema: %w", err)
	}
	if t.seed.settled > 0 {
		if err := opstest.Seed(ctx, pool, t.seed.settled, 0); err != nil {
			return fmt.Errorf("seed settled reservations: %w", err)
		}
	}

	const chunk = 25_000
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for first := 1; first <= t.seed.orders; first += chunk {
		group.Go(func() error { return t.placeMany(ctx, pool, first, min(first+chunk-1, t.seed.orders)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, command := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		if _, err := pool.Exec(ctx, command); err != nil {
			return fmt.Errorf("%s: %w", command, err)
		}
	}
	return nil
}
