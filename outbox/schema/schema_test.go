package schema_test

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

var update = flag.Bool("update", false, "rewrite schema.sql")

const generated = "../../schema.sql"

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestSchemaFileIsCurrent(t *testing.T) {
	script, err := schema.SQL()
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(generated, []byte(script), 0o644))
	}
	stored, err := os.ReadFile(generated)
	require.NoError(t, err)
	require.Equal(t, script, string(stored), `schema.sql has drifted: run "go generate ./outbox/schema"`)
}

func TestMigrate(t *testing.T) {
	pool := pgtest.NewPool(t, pgtest.NewDatabase(t))
	require.NoError(t, schema.Migrate(t.Context(), pool, "hotel"))
}
