package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// Found names a reservation.
type Found struct {
	Provider string
	ID       int64
}

// Page is one step of a walk over the open reservations.
type Page struct {
	Found []Found
	// Next is where the next page starts, or zero after the last.
	Next int64
}

const pageSize = 5000

var sweepSQL = sqlFile("sweep")

// Sweep returns the reservations after an id that no job will attend to in time, among the
// providers for which reviewAfter is given. The first page also has those with an old request.
func (s *Store) Sweep(ctx context.Context, after int64, providers []string, reviewAfter []time.Duration) (Page, error) {
	return s.page(ctx, sweepSQL, after, pageSize, providers, reviewAfter)
}

var markRestoredSQL = sqlFile("mark_restored")

// MarkRestored marks and returns the open reservations after an id. The first page also has the
// closed ones with a request.
func (s *Store) MarkRestored(ctx context.Context, after int64) (Page, error) {
	return s.page(ctx, markRestoredSQL, after, pageSize)
}

func (s *Store) page(ctx context.Context, sql string, args ...any) (page Page, err error) {
	var providers []string
	var ids []int64
	err = s.transact(ctx, func(b *pgx.Batch) {
		b.Queue(sql, args...).QueryRow(func(row pgx.Row) error { return row.Scan(&page.Next, &providers, &ids) })
	})
	if err != nil {
		return page, fmt.Errorf("walk the open reservations: %w", err)
	}
	for i, id := range ids {
		page.Found = append(page.Found, Found{providers[i], id})
	}
	return page, nil
}

var foldTallySQL = sqlFile("fold_tally")

// FoldTally merges the counts that are too old to be shown by the minute.
func (s *Store) FoldTally(ctx context.Context) error {
	if _, err := s.pool.Exec(ctx, foldTallySQL); err != nil {
		return fmt.Errorf("fold old counts: %w", err)
	}
	return nil
}
