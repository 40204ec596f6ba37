package ops

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Filter selects the reservations that match all of its fields that are set.
type Filter struct {
	Provider     string
	Status       rules.Status // in any letter case
	Search       string       // a whole key, subject or provider's id
	Open         bool         // something is left to do
	Review       bool         // a person must act
	ReviewReason string
	Owed         bool          // a write-back is owed
	OlderThan    time.Duration // since it was enqueued
	IDs          []int64       // nil matches all, and empty matches none
}

// Paging says which page of a list to return.
type Paging struct {
	OldestFirst bool
	After       int64 // the previous page's Next; 0 for the first
	Size        int   // default: 50
}

// Page is part of a list.
type Page struct {
	Items []Reservation
	// Next is the next page's After, or 0 at the end. A page examines a bounded number of rows, so
	// under a filter that few match it can be short or empty without being the last.
	Next int64
}

// List returns one page, in the order of enqueueing.
func (s *Service) List(ctx context.Context, filter Filter, paging Paging) (Page, error) {
	status := rules.Status(strings.ToUpper(string(filter.Status)))
	if status != "" && !slices.Contains(rules.Statuses(), status) {
		return Page{}, &Refusal{ErrInvalid, fmt.Sprintf("unknown status %q", filter.Status), fmt.Sprintf("Use one of %v.", rules.Statuses())}
	}
	reason := rules.Review(strings.ToLower(filter.ReviewReason))
	if reason != "" && !slices.Contains(rules.Reviews(), reason) {
		return Page{}, &Refusal{ErrInvalid, fmt.Sprintf("unknown review reason %q", filter.ReviewReason), fmt.Sprintf("Use one of %v.", rules.Reviews())}
	}
	if filter.OlderThan < 0 {
		return Page{}, &Refusal{ErrInvalid, "the age is negative", "Use one such as 15m or 48h."}
	}
	size := cmp.Or(max(paging.Size, 0), 50)
	type row struct {
		ID, Scanned int64
		Reservation *Reservation
	}
	rows, err := query(ctx, s.db, "list", pgx.NamedArgs{
		"provider": filter.Provider, "status": string(status), "review_reason": string(reason),
		"open": filter.Open, "review": filter.Review, "owed": filter.Owed, "older_than": filter.OlderThan.Seconds(),
		"ids": filter.IDs, "search": filter.Search,
		"oldest_first": paging.OldestFirst, "after": paging.After, "page_size": size + 1, "scan_limit": s.scanLimit,
	}, pgx.RowToStructByPos[row])
	if err != nil {
		return Page{}, err
	}

	var page Page
	for i, row := range rows {
		if i == size {
			page.Next = rows[i-1].ID
			break
		}
		if row.Reservation != nil {
			page.Items = append(page.Items, *row.Reservation)
		}
		if row.Scanned == int64(s.scanLimit) {
			page.Next = row.ID
		}
	}
	if len(page.Items) == 0 && paging.After == 0 {
		return page, s.checkProvider(ctx, filter.Provider)
	}
	return page, nil
}

// All yields every match from paging.After on, reading paging.Size at a time. An error ends it.
func (s *Service) All(ctx context.Context, filter Filter, paging Paging) iter.Seq2[Reservation, error] {
	return func(yield func(Reservation, error) bool) {
		for paging := paging; ; {
			page, err := s.List(ctx, filter, paging)
			if err != nil {
				yield(Reservation{}, err)
				return
			}
			for _, reservation := range page.Items {
				if !yield(reservation, nil) {
					return
				}
			}
			if page.Next == 0 {
				return
			}
			paging.After = page.Next
		}
	}
}

// checkProvider keeps a misspelt provider from passing for one with nothing to show.
func (s *Service) checkProvider(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	names, err := s.Providers(ctx)
	if err != nil || slices.Contains(names, name) {
		return err
	}
	return &Refusal{ErrNotFound, fmt.Sprintf("unknown provider %q", name), fmt.Sprintf("Use one of %v.", names)}
}
