package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// Reservations are one provider's. Its saves have batches of their own, so its write-back holds up no other provider.
type Reservations struct {
	store     *Store
	provider  string
	writeBack *writeBack // nil if there is none
	owed      chan struct{}

	// What the service cannot see does not wait for write-backs.
	quietSaves, visibleSaves batcher[*Change]
	// All that one transaction's write-back enqueues starts in doubt, or none of it does.
	restoredSaves batcher[*Change]
	promotions    batcher[*promotion]
}

// Reservations checks that the provider is registered and that its write-back can run.
func (s *Store) Reservations(ctx context.Context, provider string, spec WriteBack) (*Reservations, error) {
	var registered bool
	err := s.pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM outbox.provider WHERE name = $1)", provider).Scan(&registered)
	if err != nil {
		return nil, fmt.Errorf("read the providers (does this role need outbox.grant_access(role, 'relay')?): %w", err)
	}
	if !registered {
		return nil, fmt.Errorf(`provider %q is not registered in the database: run "outbox-relay migrate"`, provider)
	}

	r := &Reservations{store: s, provider: provider, owed: make(chan struct{}, 1)}
	if r.writeBack, err = s.compileWriteBack(ctx, provider, spec); err != nil {
		return nil, fmt.Errorf("%s: write_back: %w", spec.Source, err)
	}
	r.promotions.flush = r.flushPromotions
	r.quietSaves.flush = func(changes []*Change) { r.flushSaves(changes, writeBackUntouched) }
	r.visibleSaves.flush = func(changes []*Change) { r.flushSaves(changes, writeBackNow) }
	r.restoredSaves.flush = r.visibleSaves.flush
	return r, nil
}

// Warnings describe a write-back that works but will be slow.
func (r *Reservations) Warnings() []string {
	if r.writeBack == nil {
		return nil
	}
	return r.writeBack.warnings
}

type promotion struct {
	line string
	err  error
}

var promoteSQL = sqlFile("promote")

// Promote gives the first reservation with an ordering key its turn, unless one already has it.
// It must follow each commit that adds one to the line or takes one out.
func (r *Reservations) Promote(line string) error {
	p := &promotion{line: line}
	r.promotions.do(p, 0)
	return p.err
}

func (r *Reservations) flushPromotions(promotions []*promotion) {
	err := r.store.transact(context.Background(), func(b *pgx.Batch) {
		// Two promoters with different snapshots could each choose a different first.
		b.Queue("SELECT pg_advisory_xact_lock(hashtextextended('outbox.promote ' || $1, 0))", r.provider)
		b.Queue(promoteSQL, r.provider, columnOf(promotions, func(p *promotion) string { return p.line }))
	})
	if err != nil {
		for _, p := range promotions {
			p.err = fmt.Errorf("give the next in line its turn: %w", err)
		}
	}
}

var leaseSQL = sqlFile("lease")

// Lease takes the next stretch of the provider's rate limit, which all replicas share, and
// returns how long it is until the stretch begins.
func (r *Reservations) Lease(ctx context.Context, stretch time.Duration) (wait time.Duration, err error) {
	var seconds float64
	if err := r.store.pool.QueryRow(ctx, leaseSQL, r.provider, stretch.Seconds()).Scan(&seconds); err != nil {
		return 0, fmt.Errorf("lease calls under the rate limit: %w", err)
	}
	return time.Duration(seconds * float64(time.Second)), nil
}
