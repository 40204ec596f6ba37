package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

const (
	firstPageSize = 50
	longPageSize  = 2000
)

type listCmd struct {
	operatorFlags
	filterFlags
	OldestFirst bool `env:"-" help:"Start with the oldest, not the newest."`
	Limit       *int `env:"-" xor:"length" short:"n" placeholder:"N" help:"Read on until N are found."`
	All         bool `env:"-" xor:"length" help:"Print every match, as --json does. Otherwise the table is one quick page."`
}

func (c *listCmd) Validate() error {
	if c.Limit != nil && *c.Limit < 1 {
		return errors.New("--limit must be at least 1: for no limit, use --all")
	}
	return nil
}

func (c *listCmd) Run(ctx context.Context) error {
	return c.operate(ctx, func(service *ops.Service) error {
		// A script gets the whole answer, since it would not read a notice that there is more.
		if c.JSON || c.All || c.Limit != nil {
			return c.printMatches(ctx, service)
		}
		page, err := service.List(ctx, c.filter(), ops.Paging{OldestFirst: c.OldestFirst, Size: firstPageSize})
		if err != nil {
			return err
		}
		if err := printReservations(os.Stdout, page.Items); err != nil {
			return err
		}
		switch {
		case page.Next != 0 && len(page.Items) < firstPageSize:
			fmt.Fprintln(os.Stderr, "Only part of the reservations was examined, and more may match. Read on with --limit N or --all.")
		case page.Next != 0:
			fmt.Fprintln(os.Stderr, "More may match. Read on with --limit N or --all.")
		case len(page.Items) == 0:
			fmt.Fprintln(os.Stderr, "Nothing matches.")
		}
		return nil
	})
}

// printMatches holds one page in memory, however many match.
func (c *listCmd) printMatches(ctx context.Context, service *ops.Service) error {
	paging := ops.Paging{OldestFirst: c.OldestFirst, Size: longPageSize}
	if c.Limit != nil {
		paging.Size = min(paging.Size, *c.Limit)
	}
	lines, table, found := terminal.JSON(os.Stdout), terminal.NewTable(os.Stdout), 0
	for reservation, err := range service.All(ctx, c.filter(), paging) {
		if err != nil {
			return errors.Join(err, table.Flush())
		}
		if c.JSON {
			err = lines.Encode(reservation)
		} else {
			addReservation(table, reservation, found == 0)
		}
		if found++; err == nil && found%longPageSize == 0 {
			err = table.Flush()
		}
		if err != nil {
			return err
		}
		if c.Limit != nil && found == *c.Limit {
			break
		}
	}
	if found == 0 && !c.JSON {
		fmt.Fprintln(os.Stderr, "Nothing matches.")
	}
	return table.Flush()
}

func printReservations(w io.Writer, reservations []ops.Reservation) error {
	table := terminal.NewTable(w)
	for i, reservation := range reservations {
		addReservation(table, reservation, i == 0)
	}
	return table.Flush()
}

func addReservation(table terminal.Table, r ops.Reservation, first bool) {
	if first {
		table.Row("PROVIDER", "KEY", "STATUS", "AGE", "ATTEMPTS", "REF", "NOTE")
	}
	table.Row(r.Provider, r.Key, string(r.Status), age(r.CreatedAt, time.Now()), strconv.Itoa(r.Attempts), cmp.Or(r.ProviderRef, "-"), remark(r))
}

// remark is what most deserves the last column.
func remark(r ops.Reservation) string {
	switch {
	case r.RequestWaiting:
		return "a request is waiting"
	case r.ReviewReason != "":
		return "review: " + r.ReviewReason
	case r.WriteBackOwed:
		return "write-back owed: " + r.WriteBackError
	case r.BlockedBy != "":
		return "waits for " + r.BlockedBy
	}
	return cmp.Or(r.Reason, "-")
}
