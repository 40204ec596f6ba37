package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// networkAllowance is how much longer than the server the client waits before it gives a connection up.
const networkAllowance = 2 * time.Second

// sessionPrefix and a replica's id make the application_name by which its sessions are found.
const sessionPrefix = "outbox-relay "

// ParseURL reads a database URL and applies what every connection of ours needs.
func ParseURL(url string, transactionPooler bool) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("the database URL cannot be read, or names a file that cannot: " +
			"write it as postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 5*time.Second)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	if transactionPooler {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return config, nil
}

func newPool(ctx context.Context, options Options, size int) (*pgxpool.Pool, error) {
	config, err := ParseURL(options.URL, options.TransactionPooler)
	if err != nil {
		return nil, err
	}
	config.MaxConns = int32(size)
	// A session that starts read-only can stay so after the database is writable again.
	config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	// A ping doubles the round trips at a low rate, and whatever fails is tried again anyway.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	config.ConnConfig.Tracer = queryDeadline(options.StatementTimeout + networkAllowance)

	params := config.ConnConfig.RuntimeParams
	params["application_name"] = sessionPrefix + options.Replica
	if !options.TransactionPooler { // a pooler refuses these, which are for River's statements
		params["statement_timeout"] = milliseconds(options.StatementTimeout)
		params["idle_in_transaction_session_timeout"] = milliseconds(options.StatementTimeout)
		params["lock_timeout"] = "1s"
		params["default_transaction_isolation"] = "read committed"
		params["jit"] = "off"
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("make the connection pool: %w", err)
	}
	return pool, nil
}

// queryDeadline bounds every query, since River would wait on a stalled connection for ever.
type queryDeadline time.Duration

type cancelKey struct{}

func (d queryDeadline) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(d))
	return context.WithValue(ctx, cancelKey{}, cancel)
}

func (queryDeadline) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	if cancel, ok := ctx.Value(cancelKey{}).(context.CancelFunc); ok {
		cancel()
	}
}
