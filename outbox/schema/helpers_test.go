package schema_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// session is one connection, whose methods fail the test on an error that was not expected.
type session struct {
	*pgx.Conn
	t   *testing.T
	url string
}

func connect(t *testing.T, url string) session {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return session{conn, t, url}
}

// installed returns a superuser's session in a new database that has the providers hotel and flight.
func installed(t *testing.T) session {
	t.Helper()
	db := connect(t, pgtest.NewDatabase(t))
	require.NoError(t, schema.Migrate(t.Context(), db, "hotel", "flight"))
	return db
}

func (s session) another() session { return connect(s.t, s.url) }

// newRole returns a role with no privileges, and a session of its own.
func (s session) newRole() (string, session) {
	name, url := pgtest.NewRole(s.t, s.url)
	return name, connect(s.t, url)
}

func (s session) run(sql string, args ...any) {
	s.t.Helper()
	_, err := s.Exec(s.t.Context(), sql, args...)
	require.NoError(s.t, err, sql)
}

// refuses checks that the statement fails with the SQLSTATE.
func (s session) refuses(code, sql string, args ...any) pgconn.PgError {
	s.t.Helper()
	_, err := s.Exec(s.t.Context(), sql, args...)
	var refusal *pgconn.PgError
	require.ErrorAs(s.t, err, &refusal, sql)
	require.Equal(s.t, code, refusal.Code, "%s: %s", sql, refusal.Message)
	return *refusal
}

func column[T any](s session, sql string, args ...any) []T {
	s.t.Helper()
	rows, err := s.Query(s.t.Context(), sql, args...)
	require.NoError(s.t, err, sql)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(s.t, err, sql)
	return values
}

func value[T any](s session, sql string, args ...any) T {
	s.t.Helper()
	values := column[T](s, sql, args...)
	require.Len(s.t, values, 1, sql)
	return values[0]
}

func (s session) enqueue(key, payload string) string {
	s.t.Helper()
	return value[string](s, "SELECT outbox.enqueue('hotel', $1, $2)", key, payload)
}

// keys lists the reservations, and checks that each has its job.
func (s session) keys() []string {
	s.t.Helper()
	keys := column[string](s, "SELECT key FROM outbox.reservations ORDER BY key")
	require.Equal(s.t, keys, column[string](s, `SELECT args ->> 'key' COLLATE "C" FROM outbox.river_job ORDER BY 1`))
	return keys
}

// set changes a reservation's state as the relay would.
func (s session) set(key, assignments string) {
	s.t.Helper()
	s.run("UPDATE outbox.state SET "+assignments+" WHERE id = outbox.find('hotel', $1)", key)
}

// settle confirms the open reservations whose keys are like the pattern, as the relay would have some time ago.
func (s session) settle(pattern, ago string) {
	s.t.Helper()
	s.run(`
		WITH aged AS (
			UPDATE outbox.reservation SET created_at = least(created_at, now() - $2::interval) WHERE key LIKE $1 RETURNING id
		), logged AS (
			INSERT INTO outbox.event (reservation_id, seq, at, operation, outcome, detail)
			SELECT id, 1, now() - $2::interval, 'create', 'confirmed', 'for Ada' FROM aged
		)
		UPDATE outbox.state
		SET status = 'CONFIRMED', closed = true, provider_ref = 'ref-' || id, result = '{"guest": "Ada"}',
		    reason = 'for Ada', events = 1, settled_at = now() - $2::interval, next_attempt_at = NULL, next_operation = NULL
		WHERE id = ANY (ARRAY(TABLE aged))`, pattern, ago)
}

// rowsRead counts the rows and index entries of our tables that the statement reads, and rolls it back.
func (s session) rowsRead(sql string) int {
	s.t.Helper()
	const counter = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int FROM pg_class WHERE relnamespace = 'outbox'::regnamespace`
	s.run("BEGIN")
	defer s.run("ROLLBACK")
	before := value[int](s, counter)
	s.run(sql)
	return value[int](s, counter) - before
}
