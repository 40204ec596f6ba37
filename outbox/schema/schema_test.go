package schema_test

import (
	"flag"
	"os"
	"sync"
	"testing"

	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

var update = flag.Bool("update", false, "rewrite schema.sql")

const generated = "../../schema.sql"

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

func TestPrintedSQLInstallsInOneTransactionWithoutSuperuser(t *testing.T) {
	t.Parallel()
	admin := connect(t, pgtest.NewDatabase(t))
	name, owner := admin.newRole()
	admin.run("GRANT CREATE ON DATABASE " + admin.Config().Database + " TO " + name)
	script, err := schema.SQL("hotel")
	require.NoError(t, err)
	path := value[string](owner, "SHOW search_path")

	owner.run("BEGIN")
	owner.run(script)
	assert.Equal(t, path, value[string](owner, "SHOW search_path"), "a migration tool goes on in this transaction")
	owner.run("COMMIT")

	assert.Equal(t, "PENDING", owner.enqueue("o-1", "{}"))
	require.NoError(t, schema.Migrate(t.Context(), owner))
	assert.Contains(t, owner.refuses("P0001", script).Message, "not empty")
}

func TestManyMigrationsCanRunAtOnce(t *testing.T) {
	t.Parallel()
	db := connect(t, pgtest.NewDatabase(t))
	db.run("ALTER DATABASE " + db.Config().Database + " SET default_transaction_isolation = serializable")
	var running sync.WaitGroup
	for _, own := range []string{"a", "b", "c", "d", "e", "f"} {
		conn := db.another()
		running.Go(func() { assert.NoError(t, schema.Migrate(t.Context(), conn, "hotel", own)) })
	}
	running.Wait()
	assert.Equal(t, []string{"a", "b", "c", "d", "e", "f", "hotel"}, column[string](db, "SELECT name FROM outbox.providers ORDER BY 1"))
}

func TestMigrateNeedsOnlyASchemaMadeForIt(t *testing.T) {
	t.Parallel()
	admin := connect(t, pgtest.NewDatabase(t))
	name, owner := admin.newRole()
	service, producer := admin.newRole()
	require.ErrorContains(t, schema.Migrate(t.Context(), owner), "permission denied for database")

	admin.run("CREATE SCHEMA outbox; GRANT CREATE, USAGE ON SCHEMA outbox TO " + name)
	require.NoError(t, schema.Migrate(t.Context(), owner, "hotel"))
	admin.run(owner.refuses("42501", "SELECT outbox.grant_access($1, 'producer')", service).Hint[len("Have an administrator run: "):])
	owner.run("SELECT outbox.grant_access($1, 'producer')", service)
	assert.Equal(t, "PENDING", producer.enqueue("o-1", "{}"))
}

func TestFailedMigrationLeavesNothing(t *testing.T) {
	t.Parallel()
	db := connect(t, pgtest.NewDatabase(t))
	require.ErrorContains(t, schema.Migrate(t.Context(), db, "hotel", "Not A Name"), "cannot name a provider")
	require.ErrorIs(t, schema.Check(t.Context(), db), schema.ErrNotInstalled)

	db.run("CREATE SCHEMA outbox; CREATE TABLE outbox.messages ()")
	require.ErrorContains(t, schema.Migrate(t.Context(), db), "schema outbox is not empty")
}

func TestMigrateIgnoresLookAlikesInOtherSchemas(t *testing.T) {
	t.Parallel()
	db := connect(t, pgtest.NewDatabase(t))
	db.run("CREATE FUNCTION public.format(text, text) RETURNS text RETURN 'planted'")
	require.NoError(t, schema.Migrate(t.Context(), db))
	assert.Contains(t, db.refuses("OB001", "SELECT outbox.enqueue('hotel', 'o-1', '{}')").Message, "unknown provider")
}

func TestCheckNamesTheStepToTake(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.run("UPDATE outbox.schema_version SET format = $1", schema.Format+1)
	require.NoError(t, schema.Check(t.Context(), db), "a newer schema that still serves this binary")
	db.run("UPDATE outbox.schema_version SET oldest_binary = format")
	require.ErrorContains(t, schema.Check(t.Context(), db), "upgrade outbox-relay")
	db.run("UPDATE outbox.schema_version SET format = 0, oldest_binary = 0")
	require.ErrorContains(t, schema.Check(t.Context(), db), "outbox-relay migrate")
}

func TestRiverAcceptsItsInlinedTables(t *testing.T) {
	t.Parallel()
	db := installed(t)
	driver := riverpgxv5.New(pgtest.NewPool(t, db.url))
	ours, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: schema.Name})
	require.NoError(t, err)
	validation, err := ours.Validate(t.Context(), nil)
	require.NoError(t, err)
	assert.True(t, validation.OK, validation.Messages)

	db.run("CREATE SCHEMA stock")
	stock, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: "stock"})
	require.NoError(t, err)
	_, err = stock.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(t, err)
	for _, shape := range []string{
		`SELECT concat_ws(' ', table_name, column_name, udt_name, is_nullable) FROM information_schema.columns
		 WHERE table_schema = $1 AND table_name LIKE 'river%' ORDER BY table_name, ordinal_position`,
		`SELECT enumlabel::text FROM pg_enum WHERE enumtypid = ($1 || '.river_job_state')::regtype ORDER BY enumsortorder`,
	} {
		want := column[string](db, shape, "stock")
		require.NotEmpty(t, want)
		assert.Equal(t, want, column[string](db, shape, schema.Name))
	}
}
