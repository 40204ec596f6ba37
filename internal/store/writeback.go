package store

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// WriteBack is relay.WriteBack, which documents it.
type WriteBack struct {
	Table, ID, Status, Ref string
	Map                    map[string]string
	Statements             []string
	Source                 string
}

// update is what the short form writes for a reservation, if that has the token.
type update struct {
	token, id            int64
	subject, status, ref string
}

// tokensOf is no column, since zero is a token like any other.
func tokensOf(updates []update) []int64 {
	tokens := make([]int64, len(updates))
	for i, u := range updates {
		tokens[i] = u.token
	}
	return tokens
}

func idsOf(updates []update) column[int64] {
	return columnOf(updates, func(u update) int64 { return u.id })
}

// writeBack is ready to join a transaction that has named its changes, as write_back.sql describes.
type writeBack struct {
	provider   string
	options    *Options
	statements []string
	custom     bool   // the statements are the service's own
	unmatched  string // why a change that matched no row is owed; empty if the statements cannot tell
	warnings   []string
}

var (
	beginWriteBackSQL = sqlFile("write_back_begin")
	oweSQL            = sqlFile("write_back_owe")
	dueWriteBacksSQL  = sqlFile("write_back_due")
	takeOwedSQL       = sqlFile("write_back_take")
)

// queue bounds the whole write-back, deferred constraints included. Short lock waits would
// otherwise add up until Postgres chose the service as a deadlock's victim.
func (w *writeBack) queue(b *pgx.Batch, updates []update) {
	if w == nil {
		return
	}
	each := w.options.WriteBackTimeout / time.Duration(len(w.statements))
	b.Queue("SET CONSTRAINTS ALL IMMEDIATE")
	b.Queue(beginWriteBackSQL, milliseconds(each), milliseconds(w.options.LockTimeout), w.custom)
	arguments := w.arguments(updates)
	for _, statement := range w.statements {
		b.Queue(statement, arguments...)
	}
	if w.unmatched != "" {
		b.Queue(oweSQL, w.unmatched)
	}
}

func (w *writeBack) arguments(updates []update) []any {
	if w.custom {
		return []any{w.provider}
	}
	return []any{
		w.provider, tokensOf(updates), idsOf(updates),
		columnOf(updates, func(u update) string { return u.subject }),
		columnOf(updates, func(u update) string { return u.status }),
		columnOf(updates, func(u update) string { return u.ref }),
	}
}

// NoteOwed signals Owed.
func (r *Reservations) NoteOwed() {
	select {
	case r.owed <- struct{}{}:
	default:
	}
}

// Owed signals that RetryWriteBacks has work.
func (r *Reservations) Owed() <-chan struct{} { return r.owed }

// RetryWriteBacks tries the owed write-backs that are due, until none is. It records each
// failure with its reservation, and reports it.
func (r *Reservations) RetryWriteBacks(ctx context.Context, report func(count int, cause error)) error {
	for {
		byRestored := map[bool][]update{}
		err := r.store.transact(ctx, func(b *pgx.Batch) {
			b.Queue(dueWriteBacksSQL, r.provider, retryBatch).Query(func(rows pgx.Rows) error {
				var u update
				var restored bool
				_, err := pgx.ForEachRow(rows, []any{&u.token, &u.id, &u.subject, &u.status, &u.ref, &restored}, func() error {
					byRestored[restored] = append(byRestored[restored], u)
					return nil
				})
				return err
			})
		})
		if err != nil {
			return fmt.Errorf("find owed write-backs: %w", err)
		}
		// What is due but cannot be taken is in another replica's hands, or has changed and will be found again.
		if tried, err := r.retryEach(ctx, maps.Values(byRestored), report); err != nil || tried == 0 {
			return err
		}
	}
}

func (r *Reservations) retryEach(ctx context.Context, batches iter.Seq[[]update], report func(int, error)) (tried int, err error) {
	for updates := range batches {
		count, err := r.retry(ctx, updates, report)
		if err != nil {
			return 0, err
		}
		tried += count
	}
	return tried, nil
}

// A failure costs far more than a success, since its statements must be prepared again. So a batch
// that fails is cut into many parts, and is small enough that newly owed rows do not wait long for it.
const (
	retryParts = 16
	retryBatch = retryParts * retryParts
)

// retry splits a batch that fails until each failure is pinned on its own row.
func (r *Reservations) retry(ctx context.Context, updates []update, report func(int, error)) (tried int, err error) {
	tried, cause := r.writeOwed(ctx, updates)
	if cause == nil {
		return tried, nil
	}
	if sqlState(cause) == "" {
		return 0, fmt.Errorf("retry write-backs: %w", cause)
	}
	if len(updates) > 1 {
		// If it fails with no rows too, no row is to blame.
		if _, err := r.writeOwed(ctx, nil); err == nil {
			return r.retryEach(ctx, slices.Chunk(updates, (len(updates)+retryParts-1)/retryParts), report)
		}
	}

	report(len(updates), cause)
	err = r.store.transact(ctx, func(b *pgx.Batch) {
		queueTake(b, updates, &tried)
		b.Queue("SELECT set_config('outbox.unmatched', current_setting('outbox.changes'), true) IS NULL")
		b.Queue(oweSQL, describe(cause))
	})
	if err != nil {
		return 0, fmt.Errorf("record a failed write-back: %w", err)
	}
	return tried, nil
}

func (r *Reservations) writeOwed(ctx context.Context, updates []update) (taken int, err error) {
	err = r.store.transact(ctx, func(b *pgx.Batch) {
		queueTake(b, updates, &taken)
		r.writeBack.queue(b, updates)
	})
	return taken, err
}

func queueTake(b *pgx.Batch, updates []update, taken *int) {
	b.Queue(takeOwedSQL, idsOf(updates), tokensOf(updates)).QueryRow(func(row pgx.Row) error { return row.Scan(taken, nil) })
}
