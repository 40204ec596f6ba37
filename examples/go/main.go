// This program places an order and waits briefly for the hotel's answer.
//
//	DATABASE_URL=... go run . ORDER_ID
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/outbox"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("pass an order's id")
	}
	if err := checkout(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func checkout(ctx context.Context, id string) error {
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer pool.Close()

	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "INSERT INTO orders (id, status) VALUES ($1, 'PENDING') ON CONFLICT DO NOTHING", id)
		if err != nil {
			return err
		}
		_, err = outbox.Enqueue(ctx, tx, outbox.Request{Provider: "hotel", Key: id, Payload: map[string]string{"room": "12"}})
		return err
	})
	if err != nil {
		return fmt.Errorf("place the order: %w", err)
	}

	reservation, err := outbox.Wait(ctx, pool, "hotel", id, 3*time.Second)
	if err != nil {
		return fmt.Errorf("the order is placed, but its status is not known: %w", err)
	}
	fmt.Println(id, reservation.Status, reservation.ProviderRef)
	return nil
}
