// Package relaytest sets up what a test of the whole product needs: a service's database with an
// orders table, simulated providers, and relays, embedded or as processes of the real binary.
//
//	func TestMain(m *testing.M) { relaytest.Main(m) }
//
//	w := relaytest.New(t)
//	hotel := w.AddProvider(simulator.Config{}, simulator.Block{Lookup: true})
//	w.StartRelay()
//	hotel.Order("o-1", simulator.DropAfter)
//	hotel.AwaitStatus("o-1", "CONFIRMED")
//	hotel.RequireLedgerAgrees()
//
// Every helper fails the test instead of returning an error, and all is undone when the test ends.
package relaytest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

// Patience is how long a condition is awaited. It is generous, for a loaded machine.
var Patience = 90 * time.Second

// Main runs a package's tests, more at once than there are processors, since most of them wait.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", "12"); err != nil { // the command line is read later, and wins
		panic(err)
	}
	pgtest.Main(suite{m})
}

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer func() { _ = os.RemoveAll(binaryDir) }()
	return s.M.Run()
}

// World is one service's database and its providers.
type World struct {
	// URL and DB are a superuser's. They stand for the service, and for whoever inspects it.
	URL string
	DB  *pgxpool.Pool
	// RelayRole has the access level "relay", and may read and update orders. Relays log in as it,
	// at RelayURL, which a test may point at a proxy before it starts one.
	RelayRole, RelayURL string
	// Env holds more variables for the real binary, as NAME=value.
	Env []string

	t         testing.TB
	providers []*Provider
}

// New returns a migrated database with the table orders (id text, status text, ref text). Any
// given SQL runs before the migration, and its ALTER DATABASE settings hold for every later session.
func New(t testing.TB, first ...string) *World {
	t.Helper()
	return NewAt(t, pgtest.NewDatabase(t), first...)
}

// NewAt is New in an empty database of the caller's, given by a superuser's URL.
func NewAt(t testing.TB, url string, first ...string) *World {
	t.Helper()
	w := &World{t: t, URL: url}
	w.RelayRole, w.RelayURL = pgtest.NewRole(t, w.URL)
	w.DB = pgtest.NewPool(t, w.URL)
	for _, sql := range first {
		w.Exec(sql)
		w.DB.Reset()
	}
	require.NoError(t, schema.Migrate(t.Context(), w.DB))
	w.Exec("SELECT outbox.grant_access($1, 'relay')", w.RelayRole)
	w.Exec("CREATE TABLE orders (id text PRIMARY KEY, status text NOT NULL DEFAULT 'PENDING', ref text)")
	w.GrantRelay("SELECT, UPDATE ON orders")
	return w
}

// GrantRelay gives the relay's role a privilege, such as "INSERT ON audit".
func (w *World) GrantRelay(privilege string) {
	w.t.Helper()
	w.Exec("GRANT " + privilege + " TO " + w.RelayRole)
}

// Exec runs SQL. Without arguments it may be several statements, which share a transaction.
func (w *World) Exec(sql string, args ...any) {
	w.t.Helper()
	_, err := w.DB.Exec(context.Background(), sql, args...)
	require.NoError(w.t, err, sql)
}

// Begin starts a transaction on a connection of its own, which is closed when the test ends.
func (w *World) Begin() pgx.Tx {
	w.t.Helper()
	conn, err := pgx.Connect(w.t.Context(), w.URL)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	tx, err := conn.Begin(w.t.Context())
	require.NoError(w.t, err)
	return tx
}

// Value returns the one value that a query selects.
func Value[T any](w *World, sql string, args ...any) (value T) {
	w.t.Helper()
	require.NoError(w.t, w.DB.QueryRow(context.Background(), sql, args...).Scan(&value), sql)
	return value
}

// Count returns the number that a query selects.
func (w *World) Count(sql string, args ...any) int {
	w.t.Helper()
	return Value[int](w, sql, args...)
}

// Await waits until a condition holds, which it checks on the caller's goroutine. What completes
// the sentence "gave up waiting until".
func (w *World) Await(what string, holds func() bool) {
	w.t.Helper()
	giveUp := time.Now().Add(Patience)
	for wait := 5 * time.Millisecond; !holds(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(giveUp) {
			w.t.Fatalf("gave up waiting until %s\n%s", what, w.describe())
		}
		time.Sleep(wait)
	}
}

// AwaitSQL waits until a query selects true.
func (w *World) AwaitSQL(sql string, args ...any) {
	w.t.Helper()
	w.Await(fmt.Sprint(sql, " ", args), func() bool {
		return Value[bool](w, "SELECT ("+sql+") IS TRUE", args...)
	})
}

// AwaitSettled waits until nothing is left to do for the relay or a person.
func (w *World) AwaitSettled() {
	w.t.Helper()
	w.AwaitSQL("SELECT NOT EXISTS (SELECT FROM outbox.state_open) AND NOT EXISTS (SELECT FROM outbox.request)")
}

// describe shows the first reservations, open ones first, for a test that has failed.
func (w *World) describe() string {
	return Value[string](w, `
		SELECT coalesce(string_agg(concat_ws(' | ', provider, key, status, review_reason, reason, write_back_error, next_step,
			(SELECT string_agg(h.operation || ' ' || h.outcome, ', ' ORDER BY seq) FROM outbox.history h
			 WHERE (h.provider, h.key) = (r.provider, r.key) AND h.seq < 20)), E'\n'), '')
		FROM (SELECT * FROM outbox.reservations ORDER BY open DESC, id LIMIT 15) r`)
}

// YAML returns the relay.yaml of all the providers, as their Blocks are now.
func (w *World) YAML() string {
	var file strings.Builder
	file.WriteString("providers:\n")
	for _, p := range w.providers {
		file.WriteString(p.yaml())
	}
	return file.String()
}
