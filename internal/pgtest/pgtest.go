// Package pgtest gives each test a database of its own on a real Postgres server: the one in
// $TEST_DATABASE_URL, else a container where Docker answers and $POSTGRES_BIN is unset, else a private one.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// Main runs a package's tests and then stops the server, which the first test to need it starts.
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
func Main(m interface{ Run() int }) {
	underMain = true
	code := m.Run()
	if err := stopServer(); err != nil {
		fmt.Fprintln(os.Stderr, "stop the test server:", err)
		code = 1
	}
	os.Exit(code)
}

// NewDatabase returns a superuser's URL for an empty database that is dropped when the test ends.
func NewDatabase(t testing.TB) string {
	t.Helper()
	address, name := serverURL(t), uniqueName("test")
	execute(t, address.String(), "CREATE DATABASE "+name+" TEMPLATE template0")
	server := address.String()
	t.Cleanup(func() { execute(t, server, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}

// NewRole creates a login role with no privileges and a name that needs no quoting, and returns
// its URL for the given database. The role and what it owns there go when the test ends.
func NewRole(t testing.TB, databaseURL string) (name, roleURL string) {
	t.Helper()
	address, err := url.Parse(databaseURL)
	require.NoError(t, err)
	name, password := uniqueName("role"), rand.Text()
	execute(t, databaseURL, "CREATE ROLE "+name+" LOGIN PASSWORD '"+password+"'")
	t.Cleanup(func() {
		execute(t, databaseURL, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1", name)
		execute(t, databaseURL, "REASSIGN OWNED BY "+name+" TO CURRENT_USER; DROP OWNED BY "+name+"; DROP ROLE "+name)
	})
	address.User = url.UserPassword(name, password)
	return name, address.String()
}

// NewPool returns a pool that is closed when the test ends.
func NewPool(t testing.TB, databaseURL string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func uniqueName(kind string) string {
	return "outbox_" + kind + "_" + strings.ToLower(rand.Text()[:12])
}

// execute does not use the test's context, which is already cancelled during clean-up.
func execute(t testing.TB, databaseURL, sql string, args ...any) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, databaseURL)
	require.NoError(t, err, "connect to the test server")
	_, err = conn.Exec(ctx, sql, args...)
	require.NoError(t, conn.Close(ctx))
	require.NoError(t, err)
}
