package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

const insertOrder = "INSERT INTO orders (id) VALUES ($1)"

// silentInsert stands in for River's Go client, which cannot join a batch.
var silentInsert = sqlFile("one_river_silent")

// placeOne is the service's transaction.
func (t *trial) placeOne(ctx context.Context, n int) (err error) {
	order, enqueue := orderID(n), t.contender.oneSQL
	if t.pipelined {
		var batch pgx.Batch // runs as one transaction
		batch.Queue(insertOrder, order)
		batch.Queue(cmp.Or(enqueue, silentInsert), order, smallPayload)
		err = t.pool.SendBatch(ctx, &batch).Close()
	} else {
		err = pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, insertOrder, order); err != nil {
				return err
			}
			if enqueue == "" {
				return insertByRiverClient(ctx, tx, order)
			}
			_, err := tx.Exec(ctx, enqueue, order, smallPayload)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("place an order: %w", err)
	}
	return nil
}

// placeFor has every client place orders, one to a transaction, and returns how many there were.
// A client waits while the provider is more than mostAhead orders behind, unless that is zero.
func (t *trial) placeFor(ctx context.Context, duration time.Duration, mostAhead int) (float64, error) {
	var last atomic.Int64
	last.Store(int64(t.placed))
	var group errgroup.Group
	end := time.Now().Add(duration)
	for range clients {
		group.Go(func() (err error) {
			for first := true; err == nil && (first || time.Now().Before(end)); first = false {
				if mostAhead > 0 && int(last.Load())-t.provider.Stats().Bookings > mostAhead {
					err = t.sleep(ctx, 5*time.Millisecond)
				} else {
					err = t.placeOne(ctx, int(last.Add(1)))
				}
			}
			return err
		})
	}
	err := group.Wait()
	placed := int(last.Load()) - t.placed
	t.placed += placed
	return float64(placed), err
}

// transactions counts the service's order transactions, with no worker running.
func transactions(ctx context.Context, t *trial) (figures, error) {
	if _, err := t.placeFor(ctx, t.duration/4, 0); err != nil { // opens and warms the connections
		return nil, err
	}
	before, err := t.usage(ctx)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	orders, err := t.placeFor(ctx, t.duration, 0)
	if err != nil {
		return nil, err
	}
	elapsed := time.Since(start)
	if t.contender.name == documented { // the same jobs, worked sooner for the check that follows
		t.contender, t.tune = contenderNamed(tuned), bestTuning[tuned]
	}
	after, err := t.usage(ctx)
	return figures{
		{"transactions/s", orders / elapsed.Seconds()},
		{"Postgres CPU µs/order", (after.postgresCPU - before.postgresCPU) * 1e6 / orders},
		{"WAL bytes/order", (after.wal - before.wal) / orders},
	}, err
}

// sizing measures an order's whole life, from the service's transaction to the write-back, at the
// highest rate that leaves no growing backlog.
func sizing(ctx context.Context, t *trial) (figures, error) {
	if err := t.warmUp(ctx); err != nil {
		return nil, err
	}
	before, err := t.usage(ctx)
	if err != nil {
		return nil, err
	}
	start, cpu := time.Now(), t.worker.cpu()
	orders, err := t.placeFor(ctx, t.duration, 5000)
	if err != nil {
		return nil, err
	}
	end, err := t.awaitOrders(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.worker.stop(); err != nil {
		return nil, err
	}
	var kept, jobs float64
	if err := t.pool.QueryRow(ctx, sqlFile("sizes")).Scan(&kept, &jobs); err != nil {
		return nil, fmt.Errorf("read the tables' sizes: %w", err)
	}
	after, err := t.usage(ctx)
	return figures{
		{ordersPerSecond, orders / end.Sub(start).Seconds()},
		{"orders", orders},
		{"worker CPU µs/order", (t.worker.cpu() - cpu) * 1e6 / orders},
		{"Postgres CPU µs/order", (after.postgresCPU - before.postgresCPU) * 1e6 / orders},
		{"WAL bytes/order", (after.wal - before.wal) / orders},
		{"record bytes/order", kept / orders},
		{"job bytes/order", jobs / orders},
	}, err
}
