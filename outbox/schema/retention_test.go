package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const guest = `{"guest": "Ada"}`

func TestEraseLeavesNoTraceOfThePayloadAndTheKeyCannotBookAgain(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.enqueue("o-1", guest)
	db.settle("o-1", "0")
	traces := func() (found []string) {
		for _, table := range column[string](db, "SELECT tablename::text FROM pg_tables WHERE schemaname = 'outbox'") {
			found = append(found, column[string](db, "SELECT r::text FROM outbox."+table+" r WHERE r::text LIKE '%Ada%'")...)
		}
		return found
	}
	assert.NotEmpty(t, traces())

	for range 2 {
		db.run("SELECT outbox.erase('hotel', 'o-1')")
		assert.Empty(t, traces())
		assert.Equal(t, "CONFIRMED", db.enqueue("o-1", guest))
		db.refuses("OB002", "SELECT outbox.enqueue('hotel', 'o-1', '{}')")
	}
	assert.Equal(t, []string{"o-1"}, db.keys())
	assert.Equal(t, "ref-1", value[string](db, "SELECT provider_ref FROM outbox.reservations"))
	assert.Equal(t, []string{"enqueue", "create", "erase", "erase"}, column[string](db, "SELECT operation FROM outbox.history ORDER BY seq"))
}

func TestPruneTakesOnlyWhatSettledLongAgo(t *testing.T) {
	t.Parallel()
	db := installed(t)
	for _, key := range []string{"cancel waits", "in review", "settled lately", "old 1", "old 2", "old 3", "young"} {
		db.enqueue(key, guest)
		db.settle(key, map[bool]string{false: "100 days", true: "1 day"}[key == "young"])
	}
	db.run("SELECT outbox.cancel('hotel', 'cancel waits')")
	db.set("in review", "closed = false, review_reason = 'cancel_refused'")
	db.set("settled lately", "settled_at = now()")
	db.refuses("OB006", "SELECT outbox.erase('hotel', 'cancel waits')")

	for _, want := range []int{1, 1, 1, 0} {
		assert.Equal(t, want, value[int](db, "SELECT outbox.prune('90 days', at_most => 1)"))
	}
	kept := []string{"cancel waits", "in review", "settled lately", "young"}
	assert.ElementsMatch(t, kept, column[string](db, "SELECT key FROM outbox.reservations WHERE payload IS NOT NULL OR result IS NOT NULL"))
	assert.ElementsMatch(t, kept, column[string](db, "SELECT key FROM outbox.history WHERE operation = 'create'"))

	jobs := value[int](db, "SELECT count(*) FROM outbox.river_job")
	assert.Equal(t, "CONFIRMED", db.enqueue("old 1", guest))
	db.refuses("OB002", "SELECT outbox.enqueue('hotel', 'old 1', '{}')")
	assert.Equal(t, jobs, value[int](db, "SELECT count(*) FROM outbox.river_job"), "an old key cannot book again")
}

func TestPruneCostsWhatItPrunes(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.run(`SELECT outbox.enqueue('hotel', kind || i, '{}')
		FROM (VALUES ('pruned', 1000), ('old', 10), ('young', 1000)) kinds (kind, n), generate_series(1, n) i`)
	db.settle("pruned%", "200 days")
	db.settle("old%", "100 days")
	db.settle("young%", "1 day")
	assert.Less(t, db.rowsRead("SELECT outbox.prune('150 days', at_most => 10)"), 600)
	assert.Equal(t, 1000, value[int](db, "SELECT outbox.prune('150 days')"))

	// Stands in for vacuum, which other tests' transactions could hold back.
	db.run("CREATE TEMP TABLE kept AS TABLE outbox.event; TRUNCATE outbox.event; INSERT INTO outbox.event TABLE kept; ANALYZE outbox.event")
	assert.Less(t, db.rowsRead("SELECT outbox.prune('90 days')"), 600)
	assert.Equal(t, 10, value[int](db, "SELECT outbox.prune('90 days')"))
}
