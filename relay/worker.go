package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/gate"
	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/provider"
)

// route is a Route at work.
type route struct {
	name         string
	provider     provider.Provider
	policy       rules.Policy
	concurrency  int
	rateLimit    float64
	gate         *gate.Gate
	reservations *store.Reservations
	waker        *waker
	log          *zap.Logger
	onChange     func(Change)

	breakerWasOpen bool     // at the last heartbeat
	tending        sync.Map // by reservation, a channel that the last to start tending it will close
}

func newRoute(ctx context.Context, r *Relay, s Route) (*route, error) {
	if err := s.validate(); err != nil {
		return nil, fmt.Errorf("route %q: %w", s.Name, err)
	}
	s.WriteBack.Source = cmp.Or(s.WriteBack.Source, "route "+s.Name)
	reservations, err := r.store.Reservations(ctx, s.Name, store.WriteBack(s.WriteBack))
	if err != nil {
		return nil, err
	}
	concurrency := cmp.Or(s.Concurrency, DefaultConcurrency)
	return &route{
		name: s.Name, provider: s.Provider, concurrency: concurrency, rateLimit: s.RateLimit, reservations: reservations,
		policy: rules.Policy{
			Contract:         s.Provider.Contract(),
			RetryInitial:     cmp.Or(s.RetryInitial, DefaultRetryInitial),
			RetryMax:         cmp.Or(s.RetryMax, DefaultRetryMax),
			ReviewAfter:      cmp.Or(s.ReviewAfter, DefaultReviewAfter),
			CancelOnDeadline: s.CancelOnDeadline,
		},
		gate:     gate.New(concurrency, cmp.Or(s.BreakerFailures, DefaultBreakerFailures), s.RateLimit > 0),
		log:      r.log.With(zap.String("provider", s.Name)),
		waker:    r.waker,
		onChange: r.options.OnChange,
	}, nil
}

func (s Route) validate() error {
	switch {
	case s.Provider == nil || s.Provider.Contract().CreateTimeout <= 0:
		return errors.New("it needs a Provider whose Contract has a CreateTimeout")
	case s.Concurrency < 0 || s.Concurrency > MaxConcurrency:
		return fmt.Errorf("its Concurrency must be between 1 and %d", MaxConcurrency)
	case s.RateLimit < 0 || s.BreakerFailures < 0 || min(s.RetryInitial, s.RetryMax, s.ReviewAfter, s.Provider.Contract().MaxLag) < 0:
		return errors.New("no limit or duration can be negative")
	}
	return nil
}

// edit reads a reservation and changes it, starting again whenever somebody else changed it first.
func (r *route) edit(ctx context.Context, id, jobID int64, change func(*draft) error) error {
	for {
		var row *store.Row
		err := r.persist(ctx, func() (err error) {
			row, err = r.reservations.Load(id, jobID)
			return err
		})
		if err != nil {
			return err
		}
		d := newDraft(r, row)
		if err := change(d); errors.Is(err, store.ErrConflict) {
			continue
		} else if err != nil {
			return err
		}
		return r.moveLine(ctx, d)
	}
}

// moveLine gives the next its turn, if the reservation has left its line or waits in it.
func (r *route) moveLine(ctx context.Context, d *draft) error {
	inLine := d.record.Status == rules.Pending || d.record.Status == rules.Unknown
	if d.row.OrderingKey == "" || inLine && !d.record.Blocked {
		return nil
	}
	defer r.waker.wake("first_" + r.name) // a line moves one at a time, so each wait for a poll would add up
	return r.persist(ctx, func() error { return r.reservations.Promote(d.row.OrderingKey) })
}

// persist repeats a database operation until it has an answer or ctx ends. Giving the job back
// would not help, since River needs the same database.
func (r *route) persist(ctx context.Context, operation func() error) error {
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := operation()
		if err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrBadData) || errors.Is(err, store.ErrNotFound) {
			return err
		}
		r.log.Warn("the database failed; trying again", zap.Error(err))
		if !sleep(ctx, wait) {
			return err
		}
	}
}

var errCallInFlight = errors.New("a call is in flight")

// tend does for a reservation all that needs no call: requests, timers, a lost job, its turn in line.
func (r *route) tend(ctx context.Context, id int64) error {
	// Each request has a job, and those of one reservation would all undo each other's work.
	done := make(chan struct{})
	defer close(done)
	defer r.tending.CompareAndDelete(id, done)
	if earlier, busy := r.tending.Swap(id, done); busy {
		<-earlier.(chan struct{})
	}
	return r.edit(ctx, id, 0, func(d *draft) error {
		switch {
		case d.row.JobEnded != nil:
			d.apply(*d.row.JobEnded)
		case d.record.Claim.Op == "":
			d.apply(rules.Tick{})
		case len(d.row.Requests) > 0:
			return errCallInFlight
		default:
			return nil
		}
		d.applyRequests()
		return d.finish(ctx, d.row.JobEnded == nil)
	})
}

func (r *route) retryWriteBacks(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-r.reservations.Owed():
		return r.reservations.RetryWriteBacks(ctx, func(count int, cause error) {
			r.log.Warn("a write-back failed and stays owed", zap.Int("reservations", count), zap.Error(cause))
		})
	}
}

func (r *route) pace(ctx context.Context) error {
	return r.gate.Pace(ctx, r.rateLimit, r.reservations.Lease)
}
