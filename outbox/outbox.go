// Package outbox is the Go client of outbox-relay. A service calls [Enqueue] in the transaction that
// saves its order. If that commits, the relay books the order with the provider, once.
//
// Each function takes a pgx transaction, connection or pool. Wrap those of database/sql with [SQL].
// The package imports only pgx and the standard library.
package outbox

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
)

// DB is a [pgx.Tx], *[pgx.Conn] or *pgxpool.Pool, or what [SQL] returns.
type DB interface {
	QueryRow(ctx context.Context, query string, args ...any) pgx.Row
}

// SQLQuerier is a *[sql.Tx], *[sql.Conn] or *[sql.DB], or a wrapper of one such as sqlx's.
type SQLQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// SQL adapts a transaction, connection or pool of database/sql. Its driver may be pgx or lib/pq.
func SQL(querier SQLQuerier) DB { return sqlDB{querier} }

type sqlDB struct{ querier SQLQuerier }

func (db sqlDB) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return db.querier.QueryRowContext(ctx, query, args...)
}

func isTransaction(db DB) bool {
	if adapter, ok := db.(sqlDB); ok {
		_, ok = adapter.querier.(interface{ Commit() error })
		return ok
	}
	_, ok := db.(pgx.Tx)
	return ok
}

// Status is what is known about a reservation.
type Status string

// The statuses, each described by what is known in it.
const (
	Pending    Status = "PENDING"    // no finished call can have had an effect; one may be under way
	Unknown    Status = "UNKNOWN"    // a call may have had an effect
	Confirmed  Status = "CONFIRMED"  // the provider holds it; final, unless a cancel is requested
	Cancelling Status = "CANCELLING" // it was confirmed, and a cancel may have had an effect
	Rejected   Status = "REJECTED"   // the provider refused and holds nothing; final
	Cancelled  Status = "CANCELLED"  // withdrawn, expired or undone; the provider holds nothing; final
)

func queryStatus(ctx context.Context, db DB, step, query string, args ...any) (Status, error) {
	var status Status
	if err := db.QueryRow(ctx, query, args...).Scan(&status); err != nil {
		return "", explain(step, err)
	}
	return status, nil
}

// orNull passes a zero value as SQL's NULL.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
