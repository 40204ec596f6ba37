package ops

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/ops/opstest"
	"github.com/outbox-relay/outbox-relay/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// database holds 3,000 reservations, 1,000 of them open.
type database struct {
	t     *testing.T
	url   string
	owner *pgxpool.Pool
}

func newDatabase(t *testing.T) database {
	t.Helper()
	t.Parallel()
	url := pgtest.NewDatabase(t)
	owner := pgtest.NewPool(t, url)
	require.NoError(t, opstest.Seed(t.Context(), owner, 3000, 1000))
	return database{t, url, owner}
}

// as returns a service whose role has only the given level, and the role's name.
func (d database) as(level string) (*Service, string) {
	d.t.Helper()
	role, url := pgtest.NewRole(d.t, d.url)
	d.exec("SELECT outbox.grant_access($1, $2)", role, level)
	return New(pgtest.NewPool(d.t, url)), role
}

func (d database) exec(sql string, args ...any) {
	d.t.Helper()
	_, err := d.owner.Exec(d.t.Context(), sql, args...)
	require.NoError(d.t, err)
}

// keys returns the keys of the reservations that meet a condition, oldest first.
func (d database) keys(condition string) []string {
	d.t.Helper()
	rows, _ := d.owner.Query(d.t.Context(), "SELECT key FROM outbox.reservations WHERE "+condition+" ORDER BY id")
	keys, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(d.t, err)
	return keys
}

func (d database) count(condition string) int64 {
	d.t.Helper()
	return int64(len(d.keys(condition)))
}
