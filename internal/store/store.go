// Package store is the relay's own SQL. It merges the reads and writes of concurrent workers into
// set-based statements, and sends each transaction in one round trip, so that no session ever waits
// for the relay while it holds a lock.
package store

import (
	"context"
	"embed"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

//go:embed sql
var files embed.FS

func sqlFile(name string) string {
	text, err := files.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Options say how to reach the database. All are required but TransactionPooler.
type Options struct {
	URL               string
	Replica           string // unique to this start
	Connections       int
	StatementTimeout  time.Duration
	LockTimeout       time.Duration // for each lock that a write-back waits for
	WriteBackTimeout  time.Duration // for a whole write-back
	TransactionPooler bool
}

// Store is one replica's way to the database.
type Store struct {
	options Options
	pool    *pgxpool.Pool
	// A busy pool must not make a live replica look dead.
	heartbeats *pgxpool.Pool

	// These run none of the service's SQL, so all providers share them.
	loads  batcher[*load]
	claims batcher[*Change]
}

// Open connects, and checks that this code can serve the schema.
func Open(ctx context.Context, options Options) (*Store, error) {
	pool, err := newPool(ctx, options, options.Connections)
	if err != nil {
		return nil, err
	}
	heartbeats, err := newPool(ctx, options, 1)
	if err != nil {
		pool.Close()
		return nil, err
	}
	s := &Store{options: options, pool: pool, heartbeats: heartbeats}
	s.loads.flush, s.claims.flush = s.flushLoads, s.flushClaims
	if err := pool.Ping(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("connect to the database (behind PgBouncer, pass --transaction-pooler): %w", err)
	}
	if err := schema.Check(ctx, pool); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Pool is for River.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Close closes every connection.
func (s *Store) Close() {
	s.heartbeats.Close()
	s.pool.Close()
}

var settingsSQL = sqlFile("settings")

// transact runs the queued statements as one transaction in one round trip. After an error it may
// still have committed.
func (s *Store) transact(ctx context.Context, queue func(*pgx.Batch)) error {
	batch := &pgx.Batch{}
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	batch.Queue(settingsSQL, milliseconds(s.options.StatementTimeout))
	queue(batch)
	batch.Queue("COMMIT")

	ctx, cancel := context.WithTimeout(ctx, s.options.StatementTimeout+networkAllowance)
	defer cancel()
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		err := conn.SendBatch(ctx, batch).Close()
		if err != nil && conn.Conn().PgConn().TxStatus() == 'E' {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails too, the pool drops the connection
		}
		return err
	})
}

// milliseconds rounds up, since Postgres takes 0 for no limit.
func milliseconds(d time.Duration) string {
	return strconv.FormatInt(max(d.Milliseconds(), 1), 10)
}
