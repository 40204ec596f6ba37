package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

// order is a row of the shop's table.
type order struct {
	ID       string
	Status   outbox.Status
	Ref      string
	InReview bool
}

//go:embed sql/list.sql
var listSQL string

// Check returns an error unless the shop's table agrees with the providers' own ledgers.
func (d *Demo) Check(ctx context.Context) error {
	if err := d.awaitWriteBacks(ctx); err != nil {
		return err
	}
	rows, _ := d.shop.Pool.Query(ctx, listSQL) // CollectRows reports the error
	orders, err := pgx.CollectRows(rows, pgx.RowToStructByPos[order])
	if err != nil {
		return fmt.Errorf("read the orders: %w", err)
	}
	var bookings []simulator.Booking
	for _, provider := range d.providers {
		bookings = append(bookings, provider.Ledger().Bookings...)
	}
	if err := compare(orders, bookings); err != nil {
		return fmt.Errorf("the orders and the providers' ledgers disagree:\n%w", err)
	}
	d.say("\nAll %d orders agree with the providers' own ledgers: nothing was booked twice or forgotten.", len(orders))
	return nil
}

// awaitWriteBacks allows for a write-back that ran out of time on a busy machine, and is being retried.
func (d *Demo) awaitWriteBacks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		var owed bool
		err := d.shop.Pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM outbox.reservations WHERE write_back_owed)").Scan(&owed)
		if err != nil {
			return fmt.Errorf("wait for the write-backs: %w", err)
		}
		if !owed {
			return nil
		}
		sleep(ctx, 50*time.Millisecond)
	}
}

func compare(orders []order, bookings []simulator.Booking) error {
	var faults []error
	booked := map[string][]simulator.Booking{}
	for _, booking := range bookings {
		booked[booking.Key] = append(booked[booking.Key], booking)
	}
	for _, o := range orders {
		faults = append(faults, o.compare(booked[o.ID]))
		delete(booked, o.ID)
	}
	for key := range booked {
		faults = append(faults, fmt.Errorf("%s was booked, but there is no such order", key))
	}
	return errors.Join(faults...)
}

func (o order) compare(bookings []simulator.Booking) error {
	if len(bookings) > 1 {
		return fmt.Errorf("%s was booked %d times", o.ID, len(bookings))
	}
	held := slices.DeleteFunc(bookings, func(b simulator.Booking) bool { return !b.Held() })
	var agrees bool
	switch o.Status {
	case outbox.Confirmed:
		agrees = len(held) == 1 && held[0].Ref == o.Ref
	case outbox.Rejected, outbox.Cancelled:
		agrees = len(held) == 0
	case outbox.Unknown:
		agrees = o.InReview
	default:
	}
	if !agrees {
		return fmt.Errorf("%s is %s with reservation_id %q, and the provider holds %s", o.ID, o.Status, o.Ref, refs(held))
	}
	return nil
}
