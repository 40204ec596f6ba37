package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/internal/ops/opstest"
	"github.com/outbox-relay/outbox-relay/internal/postgres"
)

//go:embed sql
var sqlFiles embed.FS

func sqlFile(name string) string {
	text, err := sqlFiles.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// lab is what all runs share: one Postgres, and the seeded databases that runs are copied from.
type lab struct {
	flags     *runCmd
	server    *postgres.Server
	admin     *pgxpool.Pool
	dir       string
	databases int
	templates map[templateKey]string
}

type templateKey struct {
	contender string
	seed      seed
}

// seed describes a database at the start of a run.
type seed struct {
	orders    int // waiting to be worked
	padding   int // bytes added to each payload
	settled   int // finished long ago; the relay only
	providers int // more than one share the orders; the relay only
	orderings int // the number of ordering keys that the orders share; the relay only
}

func openLab(ctx context.Context, flags *runCmd) (*lab, error) {
	settings := map[string]string{"shared_buffers": "1GB", "max_wal_size": "8GB", "max_connections": "300"}
	if flags.Statements {
		settings["shared_preload_libraries"], settings["pg_stat_statements.track"] = "pg_stat_statements", "all"
	}
	maps.Copy(settings, flags.Set)
	server, err := postgres.Start(ctx, postgres.Options{Settings: settings})
	if err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	l := &lab{flags: flags, server: server, templates: map[templateKey]string{}}
	if l.admin, err = pgxpool.New(ctx, server.URL("postgres")); err == nil {
		l.dir, err = os.MkdirTemp("", "outbox-bench-")
	}
	if err == nil && flags.Statements {
		_, err = l.admin.Exec(ctx, "CREATE EXTENSION pg_stat_statements")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("set up: %w", err), server.Stop())
	}
	return l, nil
}

func (l *lab) close() error {
	l.admin.Close()
	return errors.Join(l.server.Stop(), os.RemoveAll(l.dir))
}

func (l *lab) describe(ctx context.Context) string {
	var postgres string
	if err := l.admin.QueryRow(ctx, sqlFile("describe")).Scan(&postgres); err != nil {
		postgres = err.Error()
	}
	return fmt.Sprintf("`bench %s` on %d cores (%s), %s, %s. Postgres, the worker and the provider share the cores. "+
		"Each figure is a median, with the lowest and highest run in brackets.\n",
		strings.Join(os.Args[1:], " "), runtime.NumCPU(), cpuModel(), runtime.Version(), postgres)
}

func (l *lab) createDatabase(ctx context.Context, template string) (string, error) {
	l.databases++
	name := "bench_" + strconv.Itoa(l.databases)
	// FILE_COPY ends with a checkpoint, so every run starts just after one.
	if _, err := l.admin.Exec(ctx, "CREATE DATABASE "+name+" STRATEGY FILE_COPY TEMPLATE "+template); err != nil {
		return "", fmt.Errorf("create a database: %w", err)
	}
	return name, nil
}

func (l *lab) dropDatabase(name string) error {
	if _, err := l.admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
		return fmt.Errorf("drop a database: %w", err)
	}
	return nil
}

func (l *lab) dropTemplates() (err error) {
	for _, name := range l.templates {
		err = errors.Join(err, l.dropDatabase(name))
	}
	clear(l.templates)
	return err
}

// template returns the trial's seeded database, which it builds the first time.
func (l *lab) template(ctx context.Context, t *trial) (string, error) {
	key := templateKey{t.contender.name, t.seed}
	if name, ok := l.templates[key]; ok {
		return name, nil
	}
	name, err := l.createDatabase(ctx, "template0")
	if err != nil {
		return "", err
	}
	l.templates[key] = name
	pool, err := pgxpool.New(ctx, l.server.URL(name))
	if err != nil {
		return "", fmt.Errorf("connect to the template: %w", err)
	}
	defer pool.Close()

	if _, err := pool.Exec(ctx, sqlFile("orders")); err != nil {
		return "", fmt.Errorf("create the orders table: %w", err)
	}
	if err := t.contender.install(ctx, t, pool); err != nil {
		return "", fmt.Errorf("install the schema: %w", err)
	}
	if t.seed.settled > 0 {
		if err := opstest.Seed(ctx, pool, t.seed.settled, 0); err != nil {
			return "", fmt.Errorf("seed settled reservations: %w", err)
		}
	}
	const chunk = 50_000
	for first := 1; first <= t.seed.orders; first += chunk {
		if err := t.placeMany(ctx, pool, first, min(first+chunk-1, t.seed.orders)); err != nil {
			return "", err
		}
	}
	if _, err := pool.Exec(ctx, "VACUUM ANALYZE"); err != nil {
		return "", fmt.Errorf("vacuum the template: %w", err)
	}
	return name, nil
}

func (l *lab) printStatements(ctx context.Context, database string) error {
	rows, _ := l.admin.Query(ctx, sqlFile("statements"), database) // CollectRows reports the error
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("read pg_stat_statements: %w", err)
	}
	fmt.Fprintln(os.Stderr, strings.Join(lines, "\n"))
	return nil
}
