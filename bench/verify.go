package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// verify fails unless each order was booked once, and its row has the goal and that booking's id.
func (t *trial) verify(ctx context.Context) error {
	var id, status, ref string
	rows, _ := t.pool.Query(ctx, "SELECT id, status, coalesce(reservation_id, '') FROM orders") // ForEachRow reports the error
	read, err := pgx.ForEachRow(rows, []any{&id, &status, &ref}, func() error {
		bookings := t.provider.Bookings(id)
		if len(bookings) != 1 || status != t.goal || bookings[0].Ref != ref || bookings[0].Held() != (status == "CONFIRMED") {
			return fmt.Errorf("order %s is %s as %q, but the provider has %+v", id, status, ref, bookings)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("check against the ledger: %w", err)
	}
	if booked := t.provider.Stats().Bookings; int(read.RowsAffected()) != t.placed || booked != t.placed {
		return fmt.Errorf("check against the ledger: %d orders were placed, the table has %d, and the provider booked %d",
			t.placed, read.RowsAffected(), booked)
	}
	return nil
}
