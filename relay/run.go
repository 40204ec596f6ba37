package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Run works reservations until ctx ends. It then starts no more calls, and returns once those in
// flight are recorded, or the database has had its chance to. A Relay runs once.
func (r *Relay) Run(ctx context.Context) error {
	// Heartbeats and saves must outlast ctx, or calls in flight would be taken over or lost.
	alive, die := context.WithCancel(context.WithoutCancel(ctx))
	var duties sync.WaitGroup
	defer duties.Wait()
	defer die()

	client, err := r.newRiverClient(alive)
	if err != nil {
		return err
	}
	// A replica that fetched jobs before its first heartbeat would look dead.
	for _, err := r.beat(alive); err != nil; _, err = r.beat(alive) {
		r.log.Warn("the database failed; trying again", zap.Error(err))
		if !sleep(ctx, time.Second) {
			return err
		}
	}
	if err := client.Start(alive); err != nil {
		return fmt.Errorf("start River: %w", err)
	}
	r.startDuties(alive, &duties)
	for _, warning := range r.Warnings() {
		r.log.Warn(warning)
	}
	r.log.Info("the relay is running", zap.String("replica", r.id), zap.Strings("providers", r.names))

	<-ctx.Done()
	r.log.Info("the relay is stopping: calls in flight will finish")
	var longestCall time.Duration
	for _, route := range r.routes {
		route.gate.Close()
		longestCall = max(longestCall, route.policy.CreateTimeout, route.policy.LookupTimeout, route.policy.CancelTimeout)
	}
	giveUp := time.AfterFunc(longestCall+r.options.StatementTimeout, die)
	defer giveUp.Stop()
	if err := client.Stop(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("stop River: %w", err)
	}
	die()
	duties.Wait()
	r.lastBeat.Store(nil)
	return r.store.Leave(context.WithoutCancel(ctx))
}

func (r *Relay) startDuties(ctx context.Context, duties *sync.WaitGroup) {
	start := func(duty func(context.Context) error) {
		duties.Go(func() {
			for ctx.Err() == nil {
				if err := duty(ctx); err != nil && ctx.Err() == nil {
					r.log.Warn("a background duty failed and will be tried again", zap.Error(err))
					sleep(ctx, time.Second)
				}
			}
		})
	}

	heart := newHeart(r)
	start(heart.keepBeating)
	start(heart.reap)
	start(r.sweep)
	start(func(ctx context.Context) error {
		return r.waker.poll(ctx, slices.Collect(maps.Keys(r.workersByQueue())))
	})
	if !r.options.TransactionPooler {
		start(r.waker.listen)
	}
	for _, route := range r.routes {
		start(route.retryWriteBacks)
		if route.rateLimit > 0 {
			start(route.pace)
		}
	}
}

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
