package relay

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/store"
)

const (
	beatEvery   = time.Second
	beatTimeout = 3 * time.Second
	// After an outage of the database every replica looks dead, so each waits for the others to come back.
	beatsBeforeReaping = 4
	// Without a death there is still the rare job whose fetch was not acknowledged.
	beatsBetweenReapings = 10
)

// heart says that this replica lives, and recovers the jobs of those that do not.
type heart struct {
	relay   *Relay
	reapNow chan store.Pulse

	reapings  pacer
	restUntil time.Time // unless a replica dies
}

func newHeart(r *Relay) *heart {
	return &heart{relay: r, reapNow: make(chan store.Pulse, 1)}
}

func (h *heart) keepBeating(ctx context.Context) error {
	for inARow := 1; ; inARow++ {
		began := time.Now()
		pulse, err := h.relay.beat(ctx)
		if err != nil {
			return err
		}
		if time.Since(began) > beatEvery { // what held this one up may have held the others up too
			inARow = 1
		}
		if inARow >= beatsBeforeReaping && (pulse.SomeoneDied || inARow%beatsBetweenReapings == beatsBeforeReaping) {
			select {
			case h.reapNow <- pulse:
			default:
			}
		}
		if !sleep(ctx, time.Until(began.Add(beatEvery))) {
			return nil
		}
	}
}

func (r *Relay) beat(ctx context.Context) (store.Pulse, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, beatTimeout)
	defer cancel()
	open := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return !r.BreakerOpen(name) })
	pulse, err := r.store.Beat(ctx, store.Presence{Version: r.options.Version, Providers: r.names, OpenBreakers: open})
	if err != nil {
		return pulse, err
	}
	r.lastBeat.Store(&began)
	for name, route := range r.routes {
		route.gate.SetPaused(slices.Contains(pulse.Paused, name))
		if slices.Contains(pulse.Owed, name) {
			route.reservations.NoteOwed()
		}
		if slices.Contains(pulse.Reachable, name) {
			route.gate.TurnAway()
		}
		if isOpen := slices.Contains(open, name); isOpen != route.breakerWasOpen {
			route.breakerWasOpen = isOpen
			route.log.Warn("the circuit breaker changed", zap.Bool("open", isOpen))
		}
	}
	return pulse, nil
}

func (h *heart) reap(ctx context.Context) error {
	var pulse store.Pulse
	select {
	case pulse = <-h.reapNow:
	case <-ctx.Done():
		return nil
	}

	r, began := h.relay, time.Now()
	if !pulse.SomeoneDied && began.Before(h.restUntil) {
		return nil
	}
	if pulse.SomeoneDied {
		if err := r.store.EndDeadSessions(ctx); err != nil {
			r.log.Warn("a dead replica's locks may delay its recovery", zap.Error(err))
		}
	}
	jobs, err := r.store.Reap(ctx, pulse.At, r.working.list())
	h.restUntil = time.Now().Add(h.reapings.rest(time.Since(began)))
	if jobs > 0 {
		r.log.Warn("recovered jobs that nobody was working", zap.Int("jobs", jobs))
		r.waker.stir()
	}
	return err
}
