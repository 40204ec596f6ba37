package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

var (
	// ErrConflict means that the reservation changed since it was read, or that a request must be
	// applied before a claim. Nothing was saved.
	ErrConflict = errors.New("the reservation has changed")
	// ErrBadData means that trying again cannot help.
	ErrBadData = errors.New("a value cannot be stored or read")
)

// Change is all that one step does to a reservation. It is saved whole or not at all.
type Change struct {
	Row      *Row
	Record   rules.Record
	Next     rules.Next
	QuietAt  time.Time
	Events   []Event
	Consumed []int64 // the requests that it applies
	NewJob   bool    // a new job, due at Next.At, replaces the current one

	// Clock is read as the change is saved.
	Clock Clock

	token      int64
	facts      string
	mayBeSaved bool
	err        error
}

// Save commits a change, with its write-back, if the reservation is still as it was read, and
// brings Row up to date. After any error but ErrConflict and ErrBadData, pass the same Change again.
func (r *Reservations) Save(ctx context.Context, c *Change) error {
	for c.token == 0 {
		c.token = rand.Int64()
	}
	if c.Record.Facts != (rules.Facts{}) {
		facts, err := json.Marshal(c.Record.Facts)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadData, err)
		}
		c.facts = string(facts)
	}

	r.joinBatch(c)
	if errors.Is(c.err, ErrConflict) && c.mayBeSaved {
		c.err = r.confirm(ctx, c)
	}
	if c.err == nil {
		row := c.Row
		row.Record, row.Next, row.token, row.events = c.Record, c.Next, c.token, row.events+len(c.Events)
	}
	return c.err
}

// joinBatch returns once the change has its result. A claim whose shared batch has failed goes with its
// provider's saves, where it holds up no other provider.
func (r *Reservations) joinBatch(c *Change) {
	if !c.mayBeSaved && c.isOnlyAClaim() {
		if r.store.claims.do(c, 0); !c.mayBeSaved {
			return
		}
	}
	lane := &r.visibleSaves
	if c.Record.Version == c.Row.Record.Version {
		lane = &r.quietSaves
	} else if c.Row.Restored {
		lane = &r.restoredSaves
	}
	lane.do(c, len(c.Record.Result))
}

// confirm finds out whether a change whose commit was not acknowledged was saved. It writes, since
// a read could see a commit that has not yet reached a synchronous standby.
func (r *Reservations) confirm(ctx context.Context, c *Change) error {
	result := ErrConflict
	err := r.store.transact(ctx, func(b *pgx.Batch) {
		b.Queue("UPDATE outbox.state SET token = token WHERE id = $1 AND token = $2", c.Row.ID, c.token).
			Exec(func(tag pgconn.CommandTag) error {
				if tag.RowsAffected() > 0 {
					result = nil
				}
				return nil
			})
	})
	if err != nil {
		return fmt.Errorf("check an unacknowledged commit: %w", err)
	}
	return result
}

// writeBackMode is what a save does about the write-back.
type writeBackMode string

const (
	writeBackUntouched writeBackMode = "untouched"
	writeBackNow       writeBackMode = "now"
	writeBackOwed      writeBackMode = "owed"
)

var (
	claimSQL = sqlFile("claim")
	saveSQL  = sqlFile("save")
)

func (s *Store) flushClaims(changes []*Change) {
	_ = s.commit(changes, func(b *pgx.Batch, scan func(pgx.Row) error) { // each change gets the error
		b.Queue("SET LOCAL lock_timeout = '10ms'")
		b.Queue(claimSQL, claimColumns(changes)...).QueryRow(scan)
	})
}

func (r *Reservations) flushSaves(changes []*Change, mode writeBackMode) {
	writesBack := mode == writeBackNow && r.writeBack != nil
	err := r.store.commit(changes, func(b *pgx.Batch, scan func(pgx.Row) error) {
		arguments := slices.Concat([]any{r.provider, r.store.options.Replica, string(mode)}, stateColumns(changes), childColumns(changes))
		b.Queue(saveSQL, arguments...).QueryRow(scan)
		if writesBack {
			r.writeBack.queue(b, updatesOf(changes))
		}
	})
	if err == nil {
		if mode == writeBackOwed {
			r.NoteOwed()
		}
		return
	}

	code := sqlState(err)
	badData := pgerrcode.IsDataException(code) || pgerrcode.IsIntegrityConstraintViolation(code) ||
		pgerrcode.IsProgramLimitExceeded(code)
	switch {
	case writesBack:
		r.flushSaves(changes, writeBackOwed)
	case len(changes) > 1 && (badData || code == pgerrcode.LockNotAvailable || pgerrcode.IsTransactionRollback(code)):
		r.flushSaves(changes[:len(changes)/2], mode)
		r.flushSaves(changes[len(changes)/2:], mode)
	case badData:
		changes[0].err = fmt.Errorf("%w: %w", ErrBadData, err)
	}
}

// sqlState returns the code of an error that Postgres raised, or "".
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// commit runs a transaction in which scan reads what was saved, and leaves each change its result.
func (s *Store) commit(changes []*Change, queue func(b *pgx.Batch, scan func(pgx.Row) error)) error {
	// Locking in id order keeps batches from deadlocking.
	slices.SortFunc(changes, func(a, b *Change) int { return cmp.Compare(a.Row.ID, b.Row.ID) })
	var saved []int64
	clock := Clock{asked: time.Now()}
	err := s.transact(context.Background(), func(b *pgx.Batch) {
		queue(b, func(row pgx.Row) error { return row.Scan(&saved, &clock.database, nil) })
	})
	if err != nil {
		for _, c := range changes {
			c.err, c.mayBeSaved = fmt.Errorf("save reservations: %w", err), true
		}
		return err
	}
	clock.answered = time.Now()
	slices.Sort(saved)
	for _, c := range changes {
		c.Clock, c.err = clock, nil
		if _, found := slices.BinarySearch(saved, c.token); !found {
			c.err = ErrConflict
		}
	}
	return nil
}

// FileLate keeps the answer to a claim that was taken away, for the reservation's next job.
func (r *Reservations) FileLate(ctx context.Context, id int64, op rules.Operation, answer rules.Answer) error {
	details, err := json.Marshal(Details{Op: op, Answer: answer})
	if err == nil {
		_, err = r.store.pool.Exec(ctx, "SELECT outbox.submit($1, 'late', NULL, NULL, $2::text::jsonb)", id, string(details))
	}
	if pgerrcode.IsDataException(sqlState(err)) {
		return fmt.Errorf("%w: %w", ErrBadData, err)
	} else if err != nil {
		return fmt.Errorf("file a late answer: %w", err)
	}
	return nil
}
