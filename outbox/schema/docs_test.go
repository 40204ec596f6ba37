package schema_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

func reference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/sql.md")
	require.NoError(t, err)
	return string(page)
}

func TestEverySampleInTheReferenceRuns(t *testing.T) {
	t.Parallel()
	db := installed(t)
	role, _ := db.newRole()
	db.run("CREATE TABLE orders (id text PRIMARY KEY, status text)")
	db.enqueue("o-2", "{}")
	db.settle("o-2", "0")
	db.enqueue("o-7", "{}")
	db.set("o-7", "status = 'UNKNOWN', review_reason = 'unresolved'")

	samples := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(reference(t), -1)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		db.run(strings.ReplaceAll(sample[1], "'shop'", "'"+role+"'"))
	}
}

func TestReferenceNamesEveryArgumentColumnAndCode(t *testing.T) {
	t.Parallel()
	db := installed(t)
	names := column[string](db, `
		SELECT attname::text FROM pg_attribute WHERE attrelid IN ('outbox.reservations'::regclass, 'outbox.history'::regclass)
		UNION SELECT unnest(proargnames) FROM pg_proc WHERE oid = 'outbox.enqueue'::regproc`)
	script, err := schema.SQL()
	require.NoError(t, err)
	names = append(names, regexp.MustCompile(`OB\d{3}`).FindAllString(script, -1)...)

	db.enqueue("o-1", "{}")
	const explanation = "SELECT explanation FROM outbox.reservations"
	plain := value[string](db, explanation)
	for _, code := range rules.Reviews() {
		names = append(names, string(code))
		db.set("o-1", "review_reason = '"+string(code)+"'")
		assert.NotEqual(t, plain, value[string](db, explanation), "the view does not explain %s", code)
	}

	page := reference(t)
	for _, name := range names {
		assert.Contains(t, page, "`"+name+"`")
	}
}
