package store

import (
	"context"
	"errors"
	"slices"
)

// SaveTogether saves changes in one batch, as if their workers had come at the same moment.
func (r *Reservations) SaveTogether(changes ...*Change) (errs []error) {
	for i, c := range changes {
		c.token = c.Row.token + int64(i) + 1
	}
	r.flushSaves(slices.Clone(changes), writeBackNow)
	for _, c := range changes {
		errs = append(errs, c.err)
	}
	return errs
}

// RetryAsRead tries an owed write-back with the values of a row that was read some time ago.
func (r *Reservations) RetryAsRead(ctx context.Context, row *Row) (tried int, err error) {
	var cause error
	tried, err = r.retry(ctx, updatesOf([]*Change{{Row: row, Record: row.Record, token: row.token}}), func(_ int, err error) { cause = err })
	return tried, errors.Join(err, cause)
}
