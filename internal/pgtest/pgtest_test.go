package pgtest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestDatabasesAndRolesLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	observer := pgtest.NewPool(t, pgtest.NewDatabase(t))
	var database, role string
	t.Run("in use", func(t *testing.T) {
		url := pgtest.NewDatabase(t)
		name, roleURL := pgtest.NewRole(t, url)
		_, err := pgtest.NewPool(t, url).Exec(t.Context(), "CREATE SCHEMA owned AUTHORIZATION "+name)
		require.NoError(t, err)
		require.NoError(t, pgtest.NewPool(t, roleURL).
			QueryRow(t.Context(), "SELECT current_database(), current_user").Scan(&database, &role))
		require.Equal(t, name, role)
	})
	var left int
	require.NoError(t, observer.QueryRow(t.Context(), `
		SELECT (SELECT count(*) FROM pg_database WHERE datname = $1) + (SELECT count(*) FROM pg_roles WHERE rolname = $2)`,
		database, role).Scan(&left))
	require.Zero(t, left)
}
