package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/alecthomas/kong"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

type configFlag struct {
	Config string `short:"c" default:"relay.yaml" predictor:"file" placeholder:"FILE" help:"The configuration file (default: ${default})."`
}

type databaseFlags struct {
	DatabaseURL       string `env:"OUTBOX_DATABASE_URL,DATABASE_URL" placeholder:"URL" help:"The service's Postgres database."`
	TransactionPooler bool   `help:"The URL leads to a pooler in transaction mode, such as PgBouncer."`
}

var errNoDatabase = errors.New("name the database with --database-url or DATABASE_URL")

// connect returns a pool that has reached the database.
func (f *databaseFlags) connect(ctx context.Context) (*pgxpool.Pool, error) {
	if f.DatabaseURL == "" {
		return nil, errNoDatabase
	}
	settings, err := store.ParseURL(f.DatabaseURL, f.TransactionPooler)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err != nil {
		return nil, fmt.Errorf("make the connection pool: %w", err)
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	return pool, nil
}

// relayFlags are for the commands that need a relay.
type relayFlags struct {
	configFlag
	databaseFlags
	DatabaseConnections int           `default:"${connections}" help:"The size of the pool. Heartbeats and notifications each take one more."`
	StatementTimeout    time.Duration `default:"${statement_timeout}" help:"The limit for each of the relay's own statements."`
	LockTimeout         time.Duration `default:"${lock_timeout}" help:"How long a write-back waits for one of the service's locks."`
	WriteBackTimeout    time.Duration `default:"${write_back_timeout}" help:"The limit for a batch's whole write-back. Keep it well below deadlock_timeout."`
}

var relayDefaults = kong.Vars{
	"connections":        strconv.Itoa(relay.DefaultConnections),
	"statement_timeout":  relay.DefaultStatementTimeout.String(),
	"lock_timeout":       relay.DefaultLockTimeout.String(),
	"write_back_timeout": relay.DefaultWriteBackTimeout.String(),
}

// options loads the configuration.
func (f *relayFlags) options() (relay.Options, error) {
	routes, err := config.Load(f.Config)
	if err == nil && f.DatabaseURL == "" {
		err = errNoDatabase
	}
	return relay.Options{
		DatabaseURL: f.DatabaseURL, TransactionPooler: f.TransactionPooler, Routes: routes, Version: version(),
		Connections: f.DatabaseConnections, StatementTimeout: f.StatementTimeout,
		LockTimeout: f.LockTimeout, WriteBackTimeout: f.WriteBackTimeout,
	}, err
}

type logFlags struct {
	LogLevel  zapcore.Level `default:"info" help:"debug, info, warn or error."`
	LogFormat string        `default:"json" enum:"json,console" help:"json, or console for people."`
}

// logger samples as zap does in production, and escapes what a key could do to a terminal.
func (f *logFlags) logger() *zap.Logger {
	settings := zap.NewProductionEncoderConfig()
	settings.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(settings)
	if f.LogFormat == "console" {
		encoder = zapcore.NewConsoleEncoder(settings)
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(terminal.Writer{To: os.Stderr})), f.LogLevel)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 100, 100))
}
