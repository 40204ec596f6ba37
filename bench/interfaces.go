package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/outbox"
)

// timeFunc returns how long an interface took on a trial's orders.
type timeFunc func(context.Context, *trial) (time.Duration, error)

// interfaceCases times each of the relay's other interfaces on a small input and on a large one.
func interfaceCases(s scenario) (rows []row) {
	noKeys := loseTenth(simulator.DropAfter)
	noKeys.Mode = simulator.None
	for _, c := range []struct {
		label string
		share int // of the scenario's orders, for the large input
		time  timeFunc
		setup
	}{
		{"Enqueue a batch from SQL", 1, batchFromSQL, setup{}},
		{"Enqueue a batch from Go", 1, batchFromGo, setup{}},
		{"Read 100 by key", 1, readByKey, setup{}},
		{"Cancel all, once confirmed", 2, cancelAll, setup{}},
		{"Drain, a tenth settled by lookups", 1, timeDrain, setup{simulate: noKeys, lookup: true}},
		{"Drain, write-back in SQL", 1, timeDrain, setup{writeBack: longWriteBack}},
		{"Drain, write-back in SQL, 100 KB payloads", 25, timeDrain, setup{writeBack: longWriteBack, seed: seed{padding: 100 << 10}}},
		{"Drain, default concurrency", 1, timeDrain, setup{concurrency: 100}},
		{"Drain, one ordering key", 100, timeDrain, setup{seed: seed{orderings: 1}}},
		{"Drain, 1,000 ordering keys", 2, timeDrain, setup{seed: seed{orderings: 1000}}},
		{"Drain, 50 providers", 1, timeDrain, setup{seed: seed{providers: 50}}},
		{"Drain, 100 KB payloads", 25, timeDrain, setup{seed: seed{padding: 100 << 10}}},
		{"Sweep all that is open", 1, sweepOnce, setup{}},
		{"Scrape /metrics", 1, scrape, setup{}},
		{"Start, to the first call", 1, startUp, setup{}},
		{"Start, 50 providers", 1, startUp, setup{seed: seed{providers: 50}}},
	} {
		for _, size := range []int{10, max(s.seed.orders/c.share, 20)} {
			r := row{setup: c.setup, label: c.label, contender: contenderNamed(relay)}
			r.seed.orders, r.concurrency = size, cmp.Or(c.concurrency, s.concurrency)
			r.measure = func(ctx context.Context, t *trial) (figures, error) {
				took, err := c.time(ctx, t)
				return figures{{"ms", milliseconds(took)}, {"orders", float64(size)}, {"µs/order", milliseconds(took) * 1e3 / float64(size)}}, err
			}
			rows = append(rows, r)
		}
	}
	return rows
}

func timeDrain(ctx context.Context, t *trial) (time.Duration, error) {
	if err := t.startWorker(ctx); err != nil {
		return 0, err
	}
	end, err := t.awaitOrders(ctx)
	return end.Sub(t.provider.Stats().FirstCallAt), err
}

func startUp(ctx context.Context, t *trial) (time.Duration, error) {
	start := time.Now()
	_, err := timeDrain(ctx, t)
	return t.provider.Stats().FirstCallAt.Sub(start), err
}

// batchFromSQL places as many orders again as were seeded, their rows included.
func batchFromSQL(ctx context.Context, t *trial) (time.Duration, error) {
	if err := t.pool.Ping(ctx); err != nil {
		return 0, fmt.Errorf("connect: %w", err)
	}
	start := time.Now()
	err := t.placeMany(ctx, t.pool, t.placed+1, 2*t.placed)
	t.placed *= 2
	return time.Since(start), err
}

func batchFromGo(ctx context.Context, t *trial) (time.Duration, error) {
	requests := make([]outbox.Request, t.placed)
	for i := range requests {
		requests[i] = outbox.Request{Provider: "hotel0", Key: orderID(t.placed + 1 + i), Payload: smallPayload}
	}
	if _, err := t.pool.Exec(ctx, "SELECT count(*) FROM place_orders($1, $2, 0)", t.placed+1, 2*t.placed); err != nil {
		return 0, fmt.Errorf("save the orders: %w", err)
	}
	t.placed *= 2
	start := time.Now()
	_, err := outbox.EnqueueBatch(ctx, t.pool, requests)
	return time.Since(start), err
}

func readByKey(ctx context.Context, t *trial) (time.Duration, error) {
	return medianOf(func() error {
		for i := range 100 {
			if _, err := outbox.Get(ctx, t.pool, "hotel0", orderID(1+i*t.placed/100)); err != nil {
				return err
			}
		}
		return nil
	})
}

func cancelAll(ctx context.Context, t *trial) (time.Duration, error) {
	if _, err := timeDrain(ctx, t); err != nil {
		return 0, err
	}
	start, calls := time.Now(), t.provider.Stats().Calls
	if _, err := t.pool.Exec(ctx, "SELECT count(outbox.cancel('hotel0', id)) FROM orders"); err != nil {
		return 0, fmt.Errorf("cancel: %w", err)
	}
	if err := t.await(ctx, "cancels", func() (int, error) { return calls + t.placed - t.provider.Stats().Calls, nil }); err != nil {
		return 0, err
	}
	t.goal = "CANCELLED"
	end, err := t.awaitOrders(ctx)
	return end.Sub(start), err
}

// sweepOnce times the queries of one pass. The relay rests between them.
func sweepOnce(ctx context.Context, t *trial) (time.Duration, error) {
	db, err := store.Open(ctx, store.Options{
		URL: t.workerURL, Replica: "bench", Connections: 1,
		StatementTimeout: time.Minute, LockTimeout: time.Second, WriteBackTimeout: time.Second,
	})
	if err != nil {
		return 0, err
	}
	defer db.Close()
	return medianOf(func() (err error) {
		for page := (store.Page{}); ; {
			if page, err = db.Sweep(ctx, page.Next, []string{"hotel0"}, []time.Duration{time.Hour}); err != nil || page.Next == 0 {
				return err
			}
		}
	})
}

// scrape pauses the provider, so that the orders stay open meanwhile.
func scrape(ctx context.Context, t *trial) (time.Duration, error) {
	if _, err := t.pool.Exec(ctx, "SELECT outbox.pause('hotel0')"); err != nil {
		return 0, fmt.Errorf("pause: %w", err)
	}
	if err := t.startWorker(ctx); err != nil {
		return 0, err
	}
	err := t.await(ctx, "/readyz", func() (left int, _ error) {
		if t.get(ctx, "/readyz") != nil {
			left = 1
		}
		return left, nil
	})
	if err != nil {
		return 0, err
	}
	took, err := medianOf(func() error { return t.get(ctx, "/metrics") })
	if err != nil {
		return 0, err
	}
	if _, err := t.pool.Exec(ctx, "SELECT outbox.resume('hotel0')"); err != nil {
		return 0, fmt.Errorf("resume: %w", err)
	}
	return took, nil
}

func (t *trial) get(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.metricsAddr+path, nil)
	if err != nil {
		return fmt.Errorf("build the request: %w", err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("get %s: %w", path, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", path, response.Status)
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

func medianOf(do func() error) (time.Duration, error) {
	var times [5]float64
	for i := range times {
		start := time.Now()
		if err := do(); err != nil {
			return 0, err
		}
		times[i] = float64(time.Since(start))
	}
	return time.Duration(quantile(times[:], 0.5)), nil
}
