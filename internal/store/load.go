package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// ErrNotFound means that the provider has no reservation with that id.
var ErrNotFound = errors.New("no such reservation")

type load struct {
	provider  string
	id, jobID int64
	row       *Row
	err       error
}

// Load reads a reservation on behalf of a job, or of none if jobID is zero.
func (r *Reservations) Load(id, jobID int64) (*Row, error) {
	l := &load{provider: r.provider, id: id, jobID: jobID, err: ErrNotFound}
	r.store.loads.do(l, 0)
	return l.row, l.err
}

// LoadPayload reads a payload that Load left out, which spares memory for those that only wait.
func (r *Reservations) LoadPayload(ctx context.Context, row *Row) error {
	if row.Payload != nil {
		return nil
	}
	err := r.store.transact(ctx, func(b *pgx.Batch) {
		b.Queue("SELECT payload FROM outbox.reservation WHERE id = $1", row.ID).
			QueryRow(func(found pgx.Row) error { return found.Scan((*[]byte)(&row.Payload)) })
	})
	if err != nil {
		return fmt.Errorf("load a payload: %w", err)
	}
	return nil
}

var loadSQL = sqlFile("load")

func (s *Store) flushLoads(loads []*load) {
	clock := Clock{asked: time.Now()}
	err := s.transact(context.Background(), func(b *pgx.Batch) {
		b.Queue(loadSQL,
			columnOf(loads, func(l *load) string { return l.provider }),
			columnOf(loads, func(l *load) int64 { return l.id }),
			columnOf(loads, func(l *load) int64 { return l.jobID }),
		).Query(func(rows pgx.Rows) error { return scanRows(rows, loads) })
		b.Queue("SELECT clock_timestamp()").QueryRow(func(row pgx.Row) error { return row.Scan(&clock.database) })
	})
	clock.answered = time.Now()
	for _, l := range loads {
		if err != nil {
			l.row, l.err = nil, fmt.Errorf("load reservations: %w", err)
		} else if l.row != nil {
			l.row.Clock = clock
		}
	}
}

func scanRows(rows pgx.Rows, loads []*load) error {
	var (
		position        int
		row             Row
		record          = &row.Record
		fingerprint     int64
		jobState        string
		facts, requests []byte
	)
	at := func(t *time.Time) *zeronull.Timestamptz { return (*zeronull.Timestamptz)(t) }
	_, err := pgx.ForEachRow(rows, []any{
		&position, &row.ID, &row.Key, &row.Subject, &row.IdempotencyKey, &row.OrderingKey, &row.Traceparent,
		(*[]byte)(&row.Payload), &row.CreatedAt, at(&record.RunAt),
		&row.token, &row.events, &row.JobID, (*string)(&row.Next.Op), at(&row.Next.At),
		(*string)(&record.Status), &record.Version, &record.Ref, &record.Result, &record.Reason, (*string)(&record.Review),
		at(&record.Deadline), &record.OpenSince, &record.Blocked,
		(*string)(&record.Claim.Op), at(&record.Claim.At), at(&record.Claim.Deadline), &fingerprint,
		&record.Attempts, at(&record.LastAttemptAt), at(&record.SentUntil), (*string)(&record.LastLookup),
		&record.CancelRequested, &row.Restored, at(&record.SettledAt), &facts, &jobState, &requests,
	}, func() error {
		loaded := row
		loaded.Record.Claim.Fingerprint = uint64(fingerprint)
		if jobState != "" {
			loaded.JobEnded = &rules.JobEnded{Removed: jobState != "completed"}
		}
		l := loads[position-1]
		l.row, l.err = &loaded, errors.Join(decode(facts, &loaded.Record.Facts), decode(requests, &loaded.Requests))
		return nil
	})
	return err
}

func decode[T any](text []byte, into *T) error {
	if text == nil {
		return nil
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%w: %w", ErrBadData, err)
	}
	return nil
}
