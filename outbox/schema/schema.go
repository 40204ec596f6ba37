// Package schema installs and checks the Postgres schema "outbox", which holds River's tables too.
package schema

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
)

//go:generate go test -run TestSchemaFileIsCurrent -update

// Name is the schema that holds everything.
const Name = "outbox"

// Format is the version of the schema that this code needs.
const Format = 1

//go:embed migrations
var migrations embed.FS

// installLock serialises migrations. Its value spells "outbox".
const installLock = 0x6f7574626f78

// DB is a pgx connection or pool.
type DB interface {
	BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error)
}

// SQL returns the script that installs the schema in a database that does not have it and registers
// the providers. It can run in one transaction, and needs no superuser.
func SQL(providers ...string) (string, error) {
	river, err := riverSQL()
	if err != nil {
		return "", err
	}
	parts := []string{preamble, river}
	files, err := fs.Glob(migrations, "migrations/*/*.sql")
	if err != nil {
		return "", fmt.Errorf("list migrations: %w", err)
	}
	for _, file := range files {
		text, err := migrations.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("read migration: %w", err)
		}
		parts = append(parts, string(text))
	}
	for _, name := range providers {
		literal := strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(name)
		parts = append(parts, "SELECT outbox.register_provider(E'"+literal+"');\n")
	}
	return strings.Join(parts, "\n"), nil
}

// CREATE SCHEMA IF NOT EXISTS would need the right to create schemas even where this one was made for us.
const preamble = `-- The schema of outbox-relay, as printed by "outbox-relay migrate --print". Do not edit.

DO $$ BEGIN
    IF to_regnamespace('outbox') IS NULL THEN
        CREATE SCHEMA outbox;
    ELSIF EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('outbox'))
       OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('outbox')) THEN
        RAISE EXCEPTION 'schema outbox is not empty: if outbox-relay made it, run "outbox-relay migrate"; if not, rename it';
    END IF;
END $$;
`

// Migrate installs the schema if it is missing, and registers the providers. It does all or
// nothing, and any number may run at once.
func Migrate(ctx context.Context, db DB, providers ...string) error {
	return inTransaction(ctx, db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(installLock)); err != nil {
			return fmt.Errorf("wait for other migrations: %w", err)
		}
		err := check(ctx, tx)
		if errors.Is(err, ErrNotInstalled) {
			err = install(ctx, tx)
		}
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "SELECT outbox.register_provider(name) FROM unnest($1::text[]) name", providers); err != nil {
			return fmt.Errorf("register providers: %w", err)
		}
		return nil
	})
}

func install(ctx context.Context, tx pgx.Tx) error {
	script, err := SQL()
	if err != nil {
		return err
	}
	// Views and SQL functions bind their names now, and must not find a look-alike in another schema.
	if _, err := tx.Exec(ctx, "SET LOCAL search_path = pg_catalog, pg_temp;\n"+script); err != nil {
		return fmt.Errorf("install the schema: %w", err)
	}
	return nil
}

// ErrNotInstalled means that the database has no schema "outbox" of ours.
var ErrNotInstalled = errors.New(`this database has no outbox schema: run "outbox-relay migrate"`)

// Check returns an error, with the step to take, unless this code can serve the database's schema.
func Check(ctx context.Context, db DB) error {
	return inTransaction(ctx, db, func(tx pgx.Tx) error { return check(ctx, tx) })
}

func check(ctx context.Context, tx pgx.Tx) error {
	var installed bool
	var server int
	err := tx.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'outbox' AND tablename = 'schema_version'),
		       current_setting('server_version_num')::int / 10000`).Scan(&installed, &server)
	switch {
	case err != nil:
		return fmt.Errorf("look for the schema: %w", err)
	case server < oldestPostgres:
		return fmt.Errorf("this is Postgres %d: upgrade it to %d or newer", server, oldestPostgres)
	case !installed:
		return ErrNotInstalled
	}

	var format, oldestBinary int
	err = tx.QueryRow(ctx, "SELECT format, oldest_binary FROM outbox.schema_version").Scan(&format, &oldestBinary)
	switch {
	case err != nil:
		return fmt.Errorf("read the schema's version (does this role need outbox.grant_access?): %w", err)
	case format < Format:
		return fmt.Errorf(`the schema has format %d and this binary needs %d: run "outbox-relay migrate"`, format, Format)
	case oldestBinary > Format:
		return fmt.Errorf("the schema has format %d, which this binary (format %d) cannot serve: upgrade outbox-relay",
			format, Format)
	}
	return nil
}

const oldestPostgres = 15

// At a higher isolation level, a migration that waited for the lock would not see what the one before it did.
func inTransaction(ctx context.Context, db DB, run func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, db, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, run) //nolint:wrapcheck // run wraps its own
}
