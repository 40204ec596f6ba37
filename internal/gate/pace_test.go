package gate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// calendar leases time as the database does.
type calendar struct {
	mu       sync.Mutex
	nextFree time.Time
	leases   int
}

func (c *calendar) lease(_ context.Context, stretch time.Duration) (time.Duration, error) {
	time.Sleep(2 * time.Millisecond)
	c.mu.Lock()
	defer c.mu.Unlock()
	start := slices.MaxFunc([]time.Time{c.nextFree, time.Now().Add(-40 * time.Millisecond)}, time.Time.Compare)
	c.nextFree = start.Add(stretch)
	c.leases++
	return time.Until(start), nil
}

func TestReplicasShareARateEvenlyWithFewLeases(t *testing.T) {
	for _, c := range []struct{ replicas, perSecond int }{{1, 2}, {1, 100}, {3, 100}, {5, 20}, {2, 1000}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const seconds, window = 12, 5 * time.Second
				ctx, stop := context.WithTimeout(t.Context(), seconds*time.Second)
				defer stop()
				var shared calendar
				var running sync.WaitGroup
				var mu sync.Mutex
				var calls []time.Time
				shares := make([]int, c.replicas)
				for replica := range c.replicas {
					g := New(100, 20, true)
					running.Go(func() { assert.NoError(t, g.Pace(ctx, float64(c.perSecond), shared.lease)) })
					for range 200 {
						running.Go(func() {
							for p, err := g.Enter(ctx, rules.Create, true); err == nil; p, err = g.Enter(ctx, rules.Create, true) {
								mu.Lock()
								calls, shares[replica] = append(calls, time.Now()), shares[replica]+1
								mu.Unlock()
								time.Sleep(10 * time.Millisecond)
								g.Leave(p, rules.OutcomeConfirmed)
							}
						})
					}
				}
				running.Wait()

				require.InEpsilon(t, seconds*c.perSecond, len(calls), 0.05)
				for i, at := range calls {
					if end, _ := slices.BinarySearchFunc(calls, at.Add(window), time.Time.Compare); end < len(calls) {
						require.InDelta(t, 5*c.perSecond, end-i, 1+0.1*float64(c.perSecond))
					}
				}
				require.InEpsilon(t, slices.Max(shares), slices.Min(shares), 0.1)
				require.LessOrEqual(t, shared.leases, 12*seconds+10*c.replicas)
			})
		})
	}
}

func TestAGateThatCannotCallLeasesNothingAndSavesUpNoBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 20, true)
		var shared calendar
		go func() { assert.NoError(t, g.Pace(t.Context(), 1, shared.lease)) }()
		pass(time.Hour)
		g.SetPaused(true)
		first, urgent := arrive(t, g, firstCall), arrive(t, g, lookup)
		pass(time.Hour)
		require.Zero(t, shared.leases)

		g.SetPaused(false)
		pass(900 * time.Millisecond)
		require.True(t, urgent.admitted.Load())
		require.False(t, first.admitted.Load())
		pass(100 * time.Millisecond)
		require.True(t, first.admitted.Load())
	})
}

func TestNoCallIsMadeWithoutALease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, down := New(10, 20, true), errors.New("the database is down")
		w := arrive(t, g, firstCall)
		require.ErrorIs(t, g.Pace(t.Context(), 100, func(context.Context, time.Duration) (time.Duration, error) { return 0, down }), down)
		pass(time.Hour)
		require.False(t, w.admitted.Load())

		go func() { assert.NoError(t, g.Pace(t.Context(), 100, new(calendar).lease)) }()
		pass(time.Second)
		require.True(t, w.admitted.Load())
	})
}

// Workers arrive, fail, give up and are paused at random. Then all goes well.
func TestNoScheduleExceedsTheConcurrencyLosesAPassOrStrandsAWorker(t *testing.T) {
	outcomes := []rules.Outcome{"", rules.OutcomeUnknown, rules.OutcomeNotProcessed, rules.OutcomeConfirmed}
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			// Whole tenths of a second make events coincide.
			moment := func(most int) time.Duration { return time.Duration(random.IntN(most)) * 100 * time.Millisecond }
			concurrency, metered := 1+random.IntN(4), random.IntN(2) == 0
			g := New(concurrency, 1+random.IntN(3), metered)
			if metered {
				go func() { assert.NoError(t, g.Pace(t.Context(), 20, new(calendar).lease)) }()
			}

			var inFlight atomic.Int32
			var workers sync.WaitGroup
			for range 60 {
				k, outcome, took, patience := kinds[random.IntN(len(kinds))], outcomes[random.IntN(4)], moment(5), moment(10)
				if random.IntN(2) == 0 {
					patience = time.Hour
				}
				workers.Go(func() {
					ctx, stop := context.WithTimeout(t.Context(), patience)
					defer stop()
					p, err := g.Enter(ctx, k.op, k.canWait)
					if err != nil {
						assert.Less(t, patience, time.Hour, "seed %d: a worker was stranded", seed)
						return
					}
					assert.LessOrEqual(t, int(inFlight.Add(1)), concurrency, "seed %d", seed)
					time.Sleep(took)
					inFlight.Add(-1)
					g.Leave(p, outcome)
				})
				time.Sleep(moment(3))
				g.SetPaused(random.IntN(5) == 0)
			}
			g.SetPaused(false)
			workers.Wait()

			var again []*worker
			for range concurrency {
				again = append(again, arrive(t, g, firstCall))
			}
			pass(time.Minute)
			for _, w := range again {
				require.True(t, w.admitted.Load(), "seed %d: a pass was lost", seed)
			}
		})
	}
}
