package relay

import (
	"time"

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
