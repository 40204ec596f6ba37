// Package relay works reservations: it claims each call, makes it, records what it proved, and
// writes the status back. Any number of replicas may run against one database.
package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/outbox"
)

// Defaults for the zero values of Options.
const (
	DefaultConnections      = 10
	DefaultStatementTimeout = 10 * time.Second
	DefaultLockTimeout      = 10 * time.Millisecond
	DefaultWriteBackTimeout = 250 * time.Millisecond
)

// Options configure a Relay. Only DatabaseURL and Routes are required.
type Options struct {
	DatabaseURL string
	Routes      []Route
	Logger      *zap.Logger
	// Version is shown in the list of replicas.
	Version string

	// Connections is the size of the pool. Heartbeats and notifications each take one more.
	Connections int
	// StatementTimeout bounds each of the relay's own statements.
	StatementTimeout time.Duration
	// LockTimeout is how long a write-back waits for one of the service's locks.
	LockTimeout time.Duration
	// WriteBackTimeout bounds a batch's whole write-back. Keep it well below Postgres's
	// deadlock_timeout, so that the relay always gives way first.
	WriteBackTimeout time.Duration
	// TransactionPooler says that the URL leads to a pooler such as PgBouncer in transaction mode.
	TransactionPooler bool

	// OnChange is told of each committed change of status, provider's id, result or review. It is
	// called concurrently and must not block. A crash can lose a call of it.
	OnChange func(Change)
}

// Change says what became of a reservation.
type Change struct {
	Provider, Key string
	From, To      outbox.Status // the same if something else changed
	Ref           string
	Reason        string
	Review        string // why a person must act, or empty
}

// Relay is one replica.
type Relay struct {
	options Options
	id      string
	log     *zap.Logger
	store   *store.Store
	routes  map[string]*route
	names   []string // of the routes
	waker   *waker

	working  workingSet
	lastBeat atomic.Pointer[time.Time]
}

// New connects, and checks the schema and each route against the database. It changes nothing.
func New(ctx context.Context, options Options) (*Relay, error) {
	if len(options.Routes) == 0 {
		return nil, errors.New("the relay needs at least one route")
	}
	if min(options.StatementTimeout, options.LockTimeout, options.WriteBackTimeout) < 0 || options.Connections < 0 {
		return nil, errors.New("the number of connections and the timeouts cannot be negative")
	}
	options.StatementTimeout = cmp.Or(options.StatementTimeout, DefaultStatementTimeout)
	r := &Relay{options: options, id: newReplicaID(), log: cmp.Or(options.Logger, zap.NewNop()), routes: map[string]*route{}}

	var err error
	r.store, err = store.Open(ctx, store.Options{
		URL: options.DatabaseURL, Replica: r.id, TransactionPooler: options.TransactionPooler,
		Connections:      cmp.Or(options.Connections, DefaultConnections),
		StatementTimeout: options.StatementTimeout,
		LockTimeout:      cmp.Or(options.LockTimeout, DefaultLockTimeout),
		WriteBackTimeout: cmp.Or(options.WriteBackTimeout, DefaultWriteBackTimeout),
	})
	if err != nil {
		return nil, err
	}
	r.waker = newWaker(r.store)
	for _, settings := range options.Routes {
		if err := r.addRoute(ctx, settings); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

func (r *Relay) addRoute(ctx context.Context, settings Route) error {
	if r.routes[settings.Name] != nil {
		return fmt.Errorf("two routes are named %q", settings.Name)
	}
	route, err := newRoute(ctx, r, settings)
	if err != nil {
		return err
	}
	r.routes[settings.Name], r.names = route, append(r.names, settings.Name)
	return nil
}

// newReplicaID is new with each start, and short enough for application_name.
func newReplicaID() string {
	host, _ := os.Hostname() // only a hint for people
	return fmt.Sprintf("%.36s-%s", host, strings.ToLower(rand.Text()[:10]))
}

// Warnings describe settings that work but will be slow.
func (r *Relay) Warnings() (warnings []string) {
	for _, name := range r.names {
		warnings = append(warnings, r.routes[name].reservations.Warnings()...)
	}
	return warnings
}

// Ready reports whether the replica is running and its heartbeats reach the database.
func (r *Relay) Ready() bool {
	last := r.lastBeat.Load()
	return last != nil && time.Since(*last) < store.DeadAfter
}

// BreakerOpen reports whether this replica sends a provider only probes, for any operation.
func (r *Relay) BreakerOpen(provider string) bool {
	route := r.routes[provider]
	return route != nil && route.gate.BreakerOpen()
}

// Close closes the connections. Call it after Run has returned.
func (r *Relay) Close() { r.store.Close() }
