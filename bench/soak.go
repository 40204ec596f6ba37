package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// soak places orders at a steady rate and compares the run's second tenth with its last.
// Without --soak-rate, it first drains the seeded backlog and takes half of that rate.
func soak(ctx context.Context, t *trial) (figures, error) {
	if err := t.startWorker(ctx); err != nil {
		return nil, err
	}
	end, err := t.awaitOrders(ctx)
	if err != nil {
		return nil, err
	}
	rate := float64(t.lab.flags.SoakRate)
	if rate == 0 {
		rate = float64(t.placed) / end.Sub(t.provider.Stats().FirstCallAt).Seconds() / 2
	}
	if t.snapshot {
		tx, err := t.pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
		if err != nil {
			return nil, fmt.Errorf("begin the long transaction: %w", err)
		}
		defer tx.Rollback(ctx) //nolint:errcheck // It wrote nothing.
		if _, err := tx.Exec(ctx, "SELECT 1"); err != nil {
			return nil, fmt.Errorf("take the long snapshot: %w", err)
		}
	}

	start, seeded := time.Now(), t.placed
	due := func() int { return seeded + int(time.Since(start).Seconds()*rate) }
	var tenths [10]figures
	for i := range tenths {
		if tenths[i], err = t.sustain(ctx, t.duration/10, rate, due); err != nil {
			return nil, err
		}
		fmt.Fprintf(os.Stderr, "  tenth %d: %s\n", i+1, tenths[i])
	}
	measured := figures{{"offered orders/s", rate}}
	for i, early := range tenths[1] {
		measured = append(measured, figure{"early " + early.name, early.value}, figure{"late " + early.name, tenths[9][i].value})
	}
	return measured, nil
}

// sustain places what is due, in small batches, for the given time. Lag counts from when an
// order was due, so a producer that falls behind shows too.
func (t *trial) sustain(ctx context.Context, duration time.Duration, rate float64, due func() int) (figures, error) {
	before, err := t.usage(ctx)
	if err != nil {
		return nil, err
	}
	start, cpu, booked := time.Now(), t.worker.cpu(), t.provider.Stats().Bookings
	var lags []float64
	for len(lags) == 0 || time.Since(start) < duration {
		if last := min(due(), t.placed+int(rate)); last > t.placed {
			if err := t.placeMany(ctx, t.pool, t.placed+1, last); err != nil {
				return nil, err
			}
			t.placed = last
		}
		if err := t.sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
		lags = append(lags, float64(due()-t.provider.Stats().Bookings)/rate*1e3)
	}
	after, err := t.usage(ctx)
	worked := float64(t.provider.Stats().Bookings - booked)
	resident, _ := t.worker.memory()
	return figures{
		{ordersPerSecond, worked / time.Since(start).Seconds()},
		{"median lag ms", quantile(lags, 0.5)},
		{"worst lag ms", slices.Max(lags)},
		{"CPU µs/order", (t.worker.cpu() - cpu + after.postgresCPU - before.postgresCPU) * 1e6 / max(worked, 1)},
		{"RSS MB", resident},
	}, err
}
