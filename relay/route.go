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

// Defaults for a Route's zero values.
const (
	DefaultConcurrency     = 100
	DefaultBreakerFailures = 20
	DefaultRetryInitial    = time.Second
	DefaultRetryMax        = 5 * time.Minute
	DefaultReviewAfter     = 24 * time.Hour
)

// MaxConcurrency is the most calls that one replica can have in flight to one provider.
const MaxConcurrency = 5000

// Route says how the reservations enqueued under one provider name are worked.
type Route struct {
	// Name is the first argument of outbox.enqueue: up to 48 lower-case letters and digits,
	// with single "-" or "_" between them.
	Name     string
	Provider provider.Provider
	// Concurrency is the most calls in flight from this replica.
	Concurrency int
	// RateLimit is the most calls a second from all replicas together. Zero means no limit.
	RateLimit float64
	// BreakerFailures is how many calls must fail in a row before only probes are sent.
	BreakerFailures int
	// The wait between attempts doubles from RetryInitial up to RetryMax.
	RetryInitial, RetryMax time.Duration
	// ReviewAfter is how long a reservation may stay open before a person is asked.
	ReviewAfter time.Duration
	// CancelOnDeadline cancels a booking that turns out to exist only after its deadline.
	CancelOnDeadline bool
	WriteBack        WriteBack
}

// WriteBack says how a status reaches the service's own table: by Table and its columns, or by
// Statements. Its zero value writes nothing.
type WriteBack struct {
	Table  string            // as written in SQL, with its schema if need be
	ID     string            // the column that holds the reservation's subject
	Status string            // the column for the status
	Ref    string            // the column for the provider's id; optional
	Map    map[string]string // the service's own names for statuses; optional

	// Statements are SQL that reads the relation `changes`.
	Statements []string

	// Source says where this was configured, such as "relay.yaml:12", and starts each error.
	Source string
}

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
