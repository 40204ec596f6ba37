package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"
)

func installDBOS(ctx context.Context, _ *trial, pool *pgxpool.Pool) error {
	app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", DatabaseURL: pool.Config().ConnString(), Logger: errorsOnly})
	if err != nil {
		return err
	}
	return dbos.Shutdown(app, time.Minute)
}

// bookWorkflow has one step. The update needs no checkpoint of its own, since repeating it is harmless.
func (p *peerCmd) bookWorkflow(ctx dbos.Context, b booking) (string, error) {
	ref, err := dbos.RunAsStep(ctx, func(ctx context.Context) (string, error) { return p.book(ctx, b) },
		dbos.WithStepName("create"), dbos.WithStepMaxRetries(25))
	if err == nil {
		_, err = p.pool.Exec(ctx, confirmOrder, b.Order, ref)
	}
	return ref, err
}

func (p *peerCmd) runDBOS(ctx context.Context) error {
	app, err := dbos.NewContext(context.WithoutCancel(ctx), dbos.Config{AppName: "bench", SystemDBPool: p.pool, Logger: errorsOnly})
	if err != nil {
		return fmt.Errorf("set up DBOS: %w", err)
	}
	dbos.RegisterWorkflow(app, p.bookWorkflow, dbos.WithWorkflowName("book"))
	_, err = dbos.RegisterQueue(app, "orders", dbos.WithWorkerConcurrency(p.Tune.Workers), dbos.WithQueueBasePollingInterval(p.Tune.Cooldown))
	if err == nil {
		err = dbos.Launch(app)
	}
	if err != nil {
		return fmt.Errorf("start DBOS: %w", err)
	}
	<-ctx.Done()
	return dbos.Shutdown(app, time.Minute)
}
