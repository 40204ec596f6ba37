package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/outbox-relay/outbox-relay/outbox"
)

// pool stands for the service's own. TestExamplesRun sets it, and runs each example.
var pool *pgxpool.Pool

func ExampleEnqueue() {
	ctx := context.Background()
	err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "INSERT INTO orders (id, status) VALUES ('o-1', 'PENDING')"); err != nil {
			return err
		}
		_, err := outbox.Enqueue(ctx, tx, outbox.Request{
			Provider: "hotel",
			Key:      "o-1",
			Payload:  map[string]string{"room": "12"},
			Deadline: time.Now().Add(15 * time.Minute),
		})
		return err
	})
	if err != nil {
		panic(err)
	}
}

func ExampleSQL() {
	ctx := context.Background()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()

	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		panic(err)
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after the commit
	if _, err := outbox.Enqueue(ctx, outbox.SQL(tx), outbox.Request{Provider: "hotel", Key: "o-2", Payload: `{"room": "7"}`}); err != nil {
		panic(err)
	}
	if err := tx.Commit(); err != nil {
		panic(err)
	}
}

func ExampleEnqueueBatch() {
	// The shared ordering key makes the second wait for the first.
	_, err := outbox.EnqueueBatch(context.Background(), pool, []outbox.Request{
		{Provider: "hotel", Key: "o-3/out", OrderingKey: "o-3", Payload: `{"night": "2030-05-01"}`},
		{Provider: "hotel", Key: "o-3/back", OrderingKey: "o-3", Payload: `{"night": "2030-05-09"}`},
	})
	if err != nil {
		panic(err)
	}
}

func ExampleCancel() {
	_, err := outbox.Cancel(context.Background(), pool, "hotel", "o-2", "the guest changed plans")
	if errors.Is(err, outbox.ErrNotFound) {
		fmt.Println("This order was never sent to the hotel.")
	} else if err != nil {
		panic(err)
	}
}

func ExampleWait() {
	reservation, err := outbox.Wait(context.Background(), pool, "hotel", "o-1", 3*time.Second)
	switch {
	case err != nil || !reservation.Settled():
		fmt.Println("We have your order, and will confirm it shortly.")
	case reservation.Status == outbox.Confirmed:
		fmt.Println("Booked:", reservation.ProviderRef)
	default:
		fmt.Println("Not booked:", reservation.Reason)
	}
}
