package ops

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Overview is the state of every provider at one moment. Its cost is bounded, whatever the backlog.
type Overview struct {
	At        time.Time  `json:"at"` // by the database's clock
	Providers []Provider `json:"providers"`
	Replicas  []Replica  `json:"replicas"` // the live ones

	// PendingEstimated says that the backlog is too large to count: the counts of PENDING and of
	// open reservations come from a sample. AllEstimated says so of every count of open work.
	// Totals of final statuses are always exact.
	PendingEstimated bool `json:"pending_estimated"`
	AllEstimated     bool `json:"all_estimated"`

	// VacuumLag is how many transactions have begun since the oldest snapshot that vacuum must respect.
	VacuumLag int64 `json:"vacuum_lag"`
	// OldestTransaction is when the oldest transaction that holds back vacuum began. Postgres shows
	// this for other roles' sessions only to members of pg_read_all_stats.
	OldestTransaction time.Time `json:"oldest_transaction,omitzero"`
}

// Provider is the state of one provider's work.
type Provider struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
	// The last pause or resume.
	ChangedAt time.Time `json:"changed_at,omitzero"`
	ChangedBy string    `json:"changed_by,omitempty"`
	Note      string    `json:"note,omitempty"`
	// PausedQueues were paused in River UI, which stops their work whatever Paused says.
	PausedQueues []string `json:"paused_queues,omitempty"`

	Counts   map[rules.Status]int64 `json:"counts"` // has every status
	Open     int64                  `json:"open"`
	InReview int64                  `json:"in_review"`
	Owed     int64                  `json:"write_backs_owed"`

	// When the longest-waiting reservation of each kind became due; zero if there is none.
	OldestOpen    time.Time `json:"oldest_open,omitzero"`
	OldestPending time.Time `json:"oldest_pending,omitzero"`
	OldestUnknown time.Time `json:"oldest_unknown,omitzero"`
	OldestReview  time.Time `json:"oldest_review,omitzero"`

	LiveReplicas int `json:"live_replicas"`
	OpenBreakers int `json:"open_breakers"` // live replicas whose breaker for it is open
}

// Replica is a running relay.
type Replica struct {
	ID           string    `json:"id"`
	Version      string    `json:"version"`
	Providers    []string  `json:"providers"`
	OpenBreakers []string  `json:"open_breakers"`
	StartedAt    time.Time `json:"started_at"`
	SeenAt       time.Time `json:"seen_at"`
}

// Age returns how long before the overview t was, or 0 for the zero time.
func (o Overview) Age(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return max(0, o.At.Sub(t))
}

// Overview returns every provider, by name.
func (s *Service) Overview(ctx context.Context) (Overview, error) {
	rows, err := query(ctx, s.db, "overview", pgx.NamedArgs{"exact_up_to": s.exactUpTo}, pgx.RowTo[Overview])
	if err != nil {
		return Overview{}, err
	}
	overview := rows[0]
	for i := range overview.Providers {
		p := &overview.Providers[i]
		for _, status := range rules.Statuses() {
			p.Counts[status] += 0 // adds a status that no reservation has
		}
		for _, replica := range overview.Replicas {
			if slices.Contains(replica.Providers, p.Name) {
				p.LiveReplicas++
			}
			if slices.Contains(replica.OpenBreakers, p.Name) {
				p.OpenBreakers++
			}
		}
	}
	return overview, nil
}

// Providers returns the providers' names, in order.
func (s *Service) Providers(ctx context.Context) ([]string, error) {
	return query(ctx, s.db, "providers", nil, pgx.RowTo[string])
}
