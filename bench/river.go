package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

var errorsOnly = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

// Kind implements river.JobArgs.
func (booking) Kind() string { return "book" }

func installRiver(ctx context.Context, _ *trial, pool *pgxpool.Pool) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: errorsOnly})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

// installLeanRiver gives river_job the indexes and fill factor that it has in outbox-relay's schema.
func installLeanRiver(ctx context.Context, t *trial, pool *pgxpool.Pool) error {
	if err := installRiver(ctx, t, pool); err != nil {
		return err
	}
	_, err := pool.Exec(ctx, sqlFile("lean_river"))
	return err
}

var insertOnlyClient = sync.OnceValues(func() (*river.Client[pgx.Tx], error) {
	return river.NewClient(riverpgxv5.New(nil), &river.Config{Logger: errorsOnly})
})

// insertByRiverClient notifies at most once in each fetch cooldown, which SQL callers cannot do.
func insertByRiverClient(ctx context.Context, tx pgx.Tx, order string) error {
	client, err := insertOnlyClient()
	if err == nil {
		_, err = client.InsertTx(ctx, tx, booking{order, []byte(smallPayload)}, nil)
	}
	return err
}

type riverWorker struct {
	river.WorkerDefaults[booking]

	peer *peerCmd
}

// NextRetry is soon, but not so soon that it could be past: River would then use its own backoff.
func (riverWorker) NextRetry(*river.Job[booking]) time.Time {
	return time.Now().Add(100 * time.Millisecond)
}

// Work updates the order with one autocommit statement and leaves the job to River's batching
// completer. As documented, it completes the job in the update's transaction instead.
func (w riverWorker) Work(ctx context.Context, job *river.Job[booking]) error {
	ref, err := w.peer.book(ctx, job.Args)
	if err != nil {
		return err
	}
	if w.peer.Name != documented {
		_, err := w.peer.pool.Exec(ctx, confirmOrder, job.Args.Order, ref)
		return err
	}
	return pgx.BeginFunc(ctx, w.peer.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, confirmOrder, job.Args.Order, ref); err != nil {
			return err
		}
		_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
		return err
	})
}

func (p *peerCmd) runRiver(ctx context.Context) error {
	config := &river.Config{
		Logger: errorsOnly, Workers: river.NewWorkers(),
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: p.Tune.Workers}},
	}
	river.AddWorker(config.Workers, riverWorker{peer: p})
	if p.Name != documented {
		config.FetchCooldown, config.FetchPollInterval = p.Tune.Cooldown, max(p.Tune.Cooldown, 20*time.Millisecond)
	}
	// A pool of its own keeps River's fetches from queueing behind the workers' updates.
	own, err := pgxpool.New(ctx, p.DatabaseURL)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer own.Close()
	client, err := river.NewClient(riverpgxv5.New(own), config)
	if err == nil {
		err = client.Start(context.WithoutCancel(ctx))
	}
	if err != nil {
		return fmt.Errorf("start River: %w", err)
	}
	<-ctx.Done()
	return client.Stop(context.WithoutCancel(ctx))
}
