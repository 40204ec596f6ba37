package gate

import (
	"context"
	"time"
)

// Lease reserves the next stretch of time under a rate limit that replicas share, and returns how
// long it is until the stretch begins.
type Lease func(ctx context.Context, stretch time.Duration) (wait time.Duration, err error)

// longestStretch keeps leases few, and lets other replicas in soon.
const longestStretch = 100 * time.Millisecond

// Pace gives a metered gate its tokens, evenly spaced, until ctx ends or a lease fails.
func (g *Gate) Pace(ctx context.Context, perSecond float64, lease Lease) error {
	spacing := max(time.Duration(float64(time.Second)/perSecond), 1)
	for {
		wanted := min(g.wanted(), max(1, int(longestStretch/spacing)))
		if wanted == 0 {
			select {
			case <-g.demand:
				continue
			case <-ctx.Done():
				return nil
			}
		}
		wait, err := lease(ctx, time.Duration(wanted)*spacing)
		if err != nil {
			return err
		}
		for due := time.Now().Add(wait); wanted > 0; wanted, due = wanted-1, due.Add(spacing) {
			select {
			case <-time.After(time.Until(due)):
				g.offerToken()
			case <-ctx.Done():
				return nil
			}
		}
	}
}

// wanted returns how many calls wait for nothing but a token.
func (g *Gate) wanted() (calls int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.next() == nil {
		return 0
	}
	for i := range g.lines {
		if l := &g.lines[i]; !l.breaker.open {
			calls += l.waiting.Len()
		}
	}
	return max(1, min(calls, g.free))
}

// A token that nobody takes is dropped, since saved ones would make a burst.
func (g *Gate) offerToken() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tokens = 1
	g.admit()
	g.tokens = 0
}
