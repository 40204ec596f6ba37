package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/outbox-relay/internal/store"
)

const (
	sweepEvery = 5 * time.Second
	// The sweep rests this many times as long as it searched, however many reservations are open.
	sweepRest = 50
	// Enough to fill the store's batches.
	sweepWorkers = 500
	foldEvery    = 10 * time.Minute
)

// sweep tends the open reservations that no job will attend to in time.
func (r *Relay) sweep(ctx context.Context) error {
	var reviewAfter []time.Duration
	for _, name := range r.names {
		reviewAfter = append(reviewAfter, r.routes[name].policy.ReviewAfter)
	}
	var after int64
	var folded time.Time
	var rounds pacer
	var slowestPage time.Duration // under an old snapshot, the one that wades through the dead rows
	for rest := time.Second; sleep(ctx, rest); {
		began := time.Now()
		page, err := r.store.Sweep(ctx, after, r.names, reviewAfter)
		if err != nil {
			return err
		}
		took := time.Since(began)
		rest, slowestPage = min(sweepRest*took, sweepEvery), max(slowestPage, took)
		if after = page.Next; after == 0 {
			rest, slowestPage = max(sweepEvery, rounds.rest(slowestPage)), 0
		}
		err = r.each(page, func(route *route, id int64) error {
			if err := route.tend(ctx, id); !errors.Is(err, errCallInFlight) {
				return err
			}
			return nil
		})
		if err != nil && ctx.Err() == nil { // one bad row must not hide the later pages
			r.log.Warn("the sweep could not tend a reservation", zap.Error(err))
		}
		if len(page.Found) > 0 {
			r.waker.stir()
		}
		if time.Since(folded) > foldEvery {
			if err := r.store.FoldTally(ctx); err != nil {
				return err
			}
			folded = time.Now()
		}
	}
	return nil
}

// each visits all of a page, and returns the first error.
func (r *Relay) each(page store.Page, visit func(route *route, id int64) error) error {
	var group errgroup.Group
	group.SetLimit(sweepWorkers)
	for _, found := range page.Found {
		group.Go(func() error {
			route := r.routes[found.Provider]
			if route == nil {
				return fmt.Errorf("provider %q has open reservations and is not in the configuration: add it", found.Provider)
			}
			return visit(route, found.ID)
		})
	}
	return group.Wait()
}
