// Package opstest fills a database with reservations in every state, quickly and without a relay.
package opstest

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

//go:embed seed.sql
var seedSQL string

// Seed installs the schema in an empty database and adds total reservations, of which open (a
// multiple of 100, at most half) are open. Reservation N has the key o-N, the subject order-N and, if
// confirmed, the provider's id ref-N. The providers are hotel, payments and rare.
func Seed(ctx context.Context, db schema.DB, total, open int) error {
	if err := schema.Migrate(ctx, db); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return pgx.BeginTxFunc(ctx, db, pgx.TxOptions{}, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "SELECT set_config('seed.total', $1, true), set_config('seed.open', $2, true)",
			strconv.Itoa(total), strconv.Itoa(open))
		if err != nil {
			return fmt.Errorf("set the sizes: %w", err)
		}
		if _, err := tx.Exec(ctx, seedSQL); err != nil {
			return fmt.Errorf("seed: %w", err)
		}
		return nil
	})
}
