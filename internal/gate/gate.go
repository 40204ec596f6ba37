// Package gate decides when one replica may call one provider. Workers wait here before they claim,
// so a limit, an outage or a pause costs no database writes.
package gate

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

var (
	// ErrClosed means that the replica is stopping.
	ErrClosed = errors.New("the relay is stopping")
	// ErrTurnedAway means that another replica should make the call.
	ErrTurnedAway = errors.New("this replica's calls fail")
)

// Gate admits calls. Those that follow up on a reservation go before first calls, whose keys cannot expire.
type Gate struct {
	mu       sync.Mutex
	free     int  // calls that may still start
	metered  bool // each call needs a token from Pace
	tokens   int
	paused   bool
	closed   chan struct{}
	demand   chan struct{} // tells Pace that a token is wanted
	admitted uint64        // numbers the calls in the order they started
	lines    [5]line       // in order of priority
	breakers map[rules.Operation]*breaker
}

// line holds the workers that wait to make one kind of call.
type line struct {
	waiting list.List // of chan uint64, which gets the call's number
	breaker *breaker
}

func (l *line) pop() chan uint64 {
	return l.waiting.Remove(l.waiting.Front()).(chan uint64)
}

const (
	cancels = iota
	lookups
	repeats
	firstCalls
	reviewLookups // these go on without end, and would else take a rate limit's every call
)

// New returns a gate that admits some calls at once, and only probes after some failures in a row.
// A metered gate needs Pace.
func New(concurrency, failures int, metered bool) *Gate {
	g := &Gate{free: concurrency, metered: metered, closed: make(chan struct{}), demand: make(chan struct{}, 1)}
	// A broken lookup must not stop creates, and working creates must not hide it.
	g.breakers = map[rules.Operation]*breaker{
		rules.Create: {threshold: failures}, rules.Lookup: {threshold: failures}, rules.Cancel: {threshold: failures},
	}
	g.lines[cancels].breaker, g.lines[lookups].breaker = g.breakers[rules.Cancel], g.breakers[rules.Lookup]
	g.lines[repeats].breaker, g.lines[firstCalls].breaker = g.breakers[rules.Create], g.breakers[rules.Create]
	g.lines[reviewLookups].breaker = g.breakers[rules.Lookup]
	return g
}

// Pass lets one call through. It must be given back, once, by Leave.
type Pass struct {
	line   *line
	number uint64
}

// Enter waits until a call may be made. CanWait marks a first create, or a lookup for a reservation in review.
func (g *Gate) Enter(ctx context.Context, op rules.Operation, canWait bool) (Pass, error) {
	l := &g.lines[repeats]
	switch {
	case op == rules.Cancel:
		l = &g.lines[cancels]
	case op == rules.Lookup && canWait:
		l = &g.lines[reviewLookups]
	case op == rules.Lookup:
		l = &g.lines[lookups]
	case canWait:
		l = &g.lines[firstCalls]
	}

	turn := make(chan uint64, 1)
	g.mu.Lock()
	place := l.waiting.PushBack(turn)
	g.admit()
	g.mu.Unlock()

	var err error
	select {
	case number, admitted := <-turn:
		if !admitted {
			return Pass{}, ErrTurnedAway
		}
		return Pass{l, number}, nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-g.closed:
		err = ErrClosed
	}
	g.mu.Lock()
	l.waiting.Remove(place)
	g.mu.Unlock()
	if len(turn) > 0 {
		g.Leave(Pass{l, <-turn}, "")
	}
	return Pass{}, err
}

// Leave gives a pass back with its call's outcome, or with "" if no call was tried.
func (g *Gate) Leave(pass Pass, outcome rules.Outcome) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free++
	switch b := pass.line.breaker; outcome {
	case "": // Reservations that ended while they waited must not use up the probes or the rate limit.
		b.mayProbe = b.mayProbe || b.open && pass.number == b.lastProbe
		g.tokens = 1
	case rules.OutcomeUnknown, rules.OutcomeNotSent, rules.OutcomeNotProcessed:
		if b.failed(pass.number) {
			g.scheduleProbe(b)
		}
	default:
		b.succeeded(pass.number)
	}
	g.admit()
	g.tokens = 0
}

// admit lets through as many as may go.
func (g *Gate) admit() {
	for l := g.next(); l != nil; l = g.next() {
		if g.metered {
			if g.tokens == 0 {
				select {
				case g.demand <- struct{}{}:
				default:
				}
				return
			}
			g.tokens--
		}
		g.free--
		g.admitted++
		if b := l.breaker; b.open {
			b.mayProbe, b.lastProbe, b.probedRepeat = false, g.admitted, l == &g.lines[repeats]
			g.scheduleProbe(b)
		}
		l.pop() <- g.admitted
	}
}

// next returns the line whose turn it is, or nil if no call may start.
func (g *Gate) next() *line {
	if g.free <= 0 || g.paused {
		return nil
	}
	for i := range g.lines {
		l := &g.lines[i]
		if l.waiting.Len() == 0 || l.breaker.open && !l.breaker.mayProbe {
			continue
		}
		// Probes take turns, so that a few reservations that always fail cannot keep the breaker open.
		if i == repeats && l.breaker.open && l.breaker.probedRepeat && g.lines[firstCalls].waiting.Len() > 0 {
			continue
		}
		return l
	}
	return nil
}

func (g *Gate) scheduleProbe(b *breaker) {
	if b.timer != nil {
		b.timer.Stop()
	}
	b.timer = time.AfterFunc(b.nextProbe(), func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		b.mayProbe = b.open
		g.admit()
	})
}

// TurnAway sends off those who wait for a breaker.
func (g *Gate) TurnAway() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range g.lines {
		for l := &g.lines[i]; l.breaker.open && l.waiting.Len() > 0; {
			close(l.pop())
		}
	}
}

// SetPaused stops or resumes all calls.
func (g *Gate) SetPaused(paused bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paused = paused
	g.admit()
}

// BreakerOpen reports whether only probes are let through, for any operation.
func (g *Gate) BreakerOpen() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, b := range g.breakers {
		if b.open {
			return true
		}
	}
	return false
}

// Probing reports whether only probes are let through for one operation. A closed gate lets none through.
func (g *Gate) Probing(op rules.Operation) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.breakers[op].open && g.free >= 0
}

// Close turns away all who wait, now and later.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free = -1 << 30
	close(g.closed)
}
