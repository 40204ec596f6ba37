package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

// privileges lists all that a role may do in the schema, other than name its objects.
func privileges(db session, role string) []string {
	db.t.Helper()
	return column[string](db, `
		SELECT 'EXECUTE ' || proname FROM pg_proc
		WHERE pronamespace = 'outbox'::regnamespace AND has_function_privilege($1::name, oid, 'EXECUTE')
		UNION ALL
		SELECT privilege || ' ' || relname
		FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,REFERENCES,TRIGGER}'::text[]) privilege
		WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'p', 'v', 'S') AND has_table_privilege($1::name, oid, privilege)
		UNION ALL
		SELECT 'CREATE' WHERE has_schema_privilege($1::name, 'outbox', 'CREATE')`, role)
}

func TestNobodyStartsWithAccessWhateverTheDefaultPrivileges(t *testing.T) {
	t.Parallel()
	db := connect(t, pgtest.NewDatabase(t))
	favoured, _ := db.newRole()
	for _, kind := range []string{"SCHEMAS", "TABLES", "SEQUENCES", "FUNCTIONS"} {
		db.run("ALTER DEFAULT PRIVILEGES GRANT ALL ON " + kind + " TO PUBLIC, " + favoured)
	}
	require.NoError(t, schema.Migrate(t.Context(), db))
	for _, role := range []string{"public", favoured} {
		assert.Empty(t, privileges(db, role), role)
		assert.False(t, value[bool](db, "SELECT has_schema_privilege($1::name, 'outbox', 'USAGE')", role))
	}
}

func TestEachLevelGetsWhatItNeedsAndNoMore(t *testing.T) {
	t.Parallel()
	db := installed(t)
	grant := func(level string) ([]string, session) {
		name, as := db.newRole()
		db.run("SELECT outbox.grant_access($1, $2)", name, level)
		return privileges(db, name), as
	}

	held, producer := grant("producer")
	assert.ElementsMatch(t, []string{"EXECUTE enqueue", "EXECUTE cancel"}, held)
	producer.enqueue("o-1", "{}")
	producer.enqueue("o-1", "{}")
	producer.enqueue("o-2", "{}")
	producer.run("SELECT outbox.cancel('hotel', 'o-1')")
	producer.refuses("42501", "TABLE outbox.reservations")

	reading, viewer := grant("viewer")
	views := column[string](db, "SELECT viewname::text FROM pg_views WHERE schemaname = 'outbox'")
	allowed := column[string](db, "SELECT 'EXECUTE ' || proname FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND provolatile <> 'v'")
	for _, view := range append(views, "schema_version") {
		allowed = append(allowed, "SELECT "+view)
	}
	viewer.run("TABLE outbox.reservations; TABLE outbox.history; TABLE outbox.providers")
	assert.Subset(t, allowed, reading, "a viewer has only views, and functions that cannot write")

	held, operator := grant("operator")
	assert.ElementsMatch(t, append(reading, "EXECUTE cancel", "EXECUTE resolve", "EXECUTE pause", "EXECUTE resume",
		"EXECUTE erase", "EXECUTE prune"), held)
	db.set("o-1", "status = 'UNKNOWN'")
	db.settle("o-2", "1 day")
	operator.run(`SELECT outbox.resolve('hotel', 'o-1', 'absent', 'looked'), outbox.pause('hotel'), outbox.resume('hotel'),
		outbox.erase('hotel', 'o-2'), outbox.prune('1 hour')`)

	held, _ = grant("relay")
	for _, forbidden := range []string{
		"CREATE", "EXECUTE grant_access", "EXECUTE erase", "UPDATE reservation", "DELETE reservation", "DELETE state", "UPDATE event",
	} {
		assert.NotContains(t, held, forbidden)
	}
}

func TestDefinerFunctionsIgnoreTheCallersSearchPath(t *testing.T) {
	t.Parallel()
	db := installed(t)
	const definers = "SELECT proname::text FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace AND prosecdef"
	assert.Contains(t, column[string](db, definers), "enqueue")
	assert.Empty(t, column[string](db, definers+" AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE"))

	db.run("CREATE FUNCTION public.length(text) RETURNS int RETURN 1000; SET search_path = public, pg_catalog")
	assert.Equal(t, "PENDING", db.enqueue("o-1", "{}"))
}
