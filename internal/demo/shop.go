package demo

import (
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

// Shop plays the service: it keeps a table of orders, and enqueues each as it saves it.
type Shop struct{ Pool *pgxpool.Pool }

//go:embed sql/orders.sql
var ordersSQL string

// CreateTable creates the table of orders, unless it exists.
func (s Shop) CreateTable(ctx context.Context) error {
	if _, err := s.Pool.Exec(ctx, ordersSQL); err != nil {
		return fmt.Errorf("create the table of orders: %w", err)
	}
	return nil
}

type payload struct {
	Room     int              `json:"room"`
	Simulate simulator.Script `json:"simulate,omitempty"`
}

// place saves and enqueues an order whose first create will meet the fault, and ends the
// transaction by a commit or a rollback.
func (s Shop) place(ctx context.Context, provider string, fault simulator.Fault, end func(pgx.Tx, context.Context) error) (id string, err error) {
	order := payload{Room: 100 + rand.N(400)}
	if fault != simulator.NoFault {
		order.Simulate = simulator.Script{simulator.Create: {fault}}
	}
	tx, err := s.Pool.Begin(ctx)
	if err != nil {
		return "", fmt.Errorf("begin an order: %w", err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // It matters only after another error.
	if err := tx.QueryRow(ctx, "INSERT INTO orders DEFAULT VALUES RETURNING id").Scan(&id); err != nil {
		return "", fmt.Errorf("save an order: %w", err)
	}
	if _, err := outbox.Enqueue(ctx, tx, outbox.Request{Provider: provider, Key: id, Payload: order}); err != nil {
		return "", err
	}
	if err := end(tx, ctx); err != nil {
		return "", fmt.Errorf("end the order's transaction: %w", err)
	}
	return id, nil
}

var trickleFaults = []simulator.Fault{
	simulator.DropAfter, simulator.ErrorAfter, simulator.ErrorBefore, simulator.RateLimited, simulator.LateAnswer, simulator.SoldOut,
}

// Trickle places an order at each interval until ctx ends. One in four meets a fault.
// It reports an order that fails, and goes on.
func (s Shop) Trickle(ctx context.Context, interval time.Duration, providers []string, report func(error)) {
	for sleep(ctx, interval) {
		fault := simulator.NoFault
		if rand.N(4) == 0 {
			fault = trickleFaults[rand.N(len(trickleFaults))]
		}
		if _, err := s.place(ctx, providers[rand.N(len(providers))], fault, pgx.Tx.Commit); err != nil && ctx.Err() == nil {
			report(err)
		}
	}
}

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
