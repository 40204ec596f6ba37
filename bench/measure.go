package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

// figure is one measured number. A run's first figure is its headline.
type figure struct {
	name  string
	value float64
}

type (
	figures     []figure
	measureFunc func(context.Context, *trial) (figures, error)
)

const (
	ordersPerSecond  = "orders/s"
	medianLatency    = "p50 ms"
	tailLatency      = "p99 ms"
	queriesPerSecond = "queries/s"
	shareOfCore      = "% of a core"
	peakMemory       = "peak RSS MB"
)

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// drain times a backlog from the provider's first call to the last order's update. Its costs also
// cover the worker's start and its graceful stop; its disk use is the whole database's, unvacuumed.
func drain(ctx context.Context, t *trial) (figures, error) {
	before, err := t.usage(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.startWorker(ctx); err != nil {
		return nil, err
	}
	end, err := t.awaitOrders(ctx)
	if err != nil {
		return nil, err
	}
	_, peak := t.worker.memory()
	if err := t.worker.stop(); err != nil {
		return nil, err
	}
	after, err := t.usage(ctx)
	if err != nil {
		return nil, err
	}
	orders := float64(t.placed)
	return figures{
		{ordersPerSecond, orders / end.Sub(t.provider.Stats().FirstCallAt).Seconds()},
		{"backlog", orders},
		{"worker CPU µs/order", t.worker.cpu() * 1e6 / orders},
		{"Postgres CPU µs/order", (after.postgresCPU - before.postgresCPU) * 1e6 / orders},
		{"provider CPU µs/order", (after.providerCPU - before.providerCPU) * 1e6 / orders},
		{peakMemory, peak},
		{"WAL bytes/order", (after.wal - before.wal) / orders},
		{"disk bytes/order", after.disk / (orders + float64(t.seed.settled))},
	}, nil
}

// warmUp starts the worker and waits until it has worked one order.
func (t *trial) warmUp(ctx context.Context) error {
	t.placed++
	if err := t.placeOne(ctx, t.placed); err != nil {
		return err
	}
	if err := t.startWorker(ctx); err != nil {
		return err
	}
	_, err := t.awaitOrders(ctx)
	return err
}

// latency times from a commit's acknowledgement to the call's arrival, for Poisson arrivals.
func latency(ctx context.Context, t *trial) (figures, error) {
	const meanGap = 10 * time.Millisecond
	if err := t.warmUp(ctx); err != nil {
		return nil, err
	}
	committed := map[string]time.Time{}
	for next, end := time.Now(), time.Now().Add(t.duration); next.Before(end); {
		next = next.Add(time.Duration(rand.ExpFloat64() * float64(meanGap)))
		time.Sleep(time.Until(next))
		t.placed++
		if err := t.placeOne(ctx, t.placed); err != nil {
			return nil, err
		}
		committed[orderID(t.placed)] = time.Now()
	}
	if _, err := t.awaitOrders(ctx); err != nil {
		return nil, err
	}
	var delays []float64
	for order, at := range committed {
		delays = append(delays, milliseconds(t.provider.Calls(order)[0].At.Sub(at)))
	}
	return figures{{medianLatency, quantile(delays, 0.5)}, {tailLatency, quantile(delays, 0.99)}, {"orders", float64(len(delays))}}, nil
}

// idle measures a worker that has had nothing to do for a while. Postgres's log counts its queries.
func idle(ctx context.Context, t *trial) (figures, error) {
	if err := t.warmUp(ctx); err != nil {
		return nil, err
	}
	var queries, cpu [2]float64
	for i, wait := range []time.Duration{t.duration / 2, t.duration} {
		if err := t.sleep(ctx, wait); err != nil {
			return nil, err
		}
		log, err := os.ReadFile(t.lab.server.LogFile())
		if err != nil {
			return nil, fmt.Errorf("read Postgres's log: %w", err)
		}
		queries[i] = float64(bytes.Count(log, []byte("LOG:  statement: ")) + bytes.Count(log, []byte("LOG:  execute ")))
		cpu[i] = t.worker.cpu()
	}
	resident, _ := t.worker.memory()
	seconds := t.duration.Seconds()
	return figures{
		{queriesPerSecond, (queries[1] - queries[0]) / seconds}, {shareOfCore, (cpu[1] - cpu[0]) * 100 / seconds}, {"RSS MB", resident},
	}, nil
}
