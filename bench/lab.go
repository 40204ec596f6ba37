package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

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

// describe names the machine, and any variable that may take the relay off its defaults.
func (l *lab) describe(ctx context.Context) string {
	var server string
	if err := l.admin.QueryRow(ctx, sqlFile("describe")).Scan(&server); err != nil {
		server = err.Error()
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "OUTBOX_") || strings.HasPrefix(name, "OTEL_") || slices.Contains([]string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS"}, name) {
			server += ", **with " + name + " set**"
		}
	}
	return fmt.Sprintf("`bench %s` on %d cores (%s), %s, %s. Postgres, the worker and the provider share the cores. "+
		"Each figure is a median, with the lowest and highest run in brackets.\n",
		strings.Join(os.Args[1:], " "), runtime.NumCPU(), cpuModel(), runtime.Version(), server)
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
