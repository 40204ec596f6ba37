package schema

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// riverVersion is the last of River's migrations that format 1 includes.
const riverVersion = 8

// riverSQL returns River's own migrations, made fit to run in one transaction.
func riverSQL() (string, error) {
	files := riverpgxv5.New(nil).GetMigrationFS(riverdriver.MigrationLineMain)
	names, err := fs.Glob(files, "migration/main/*.up.sql")
	if err != nil {
		return "", fmt.Errorf("list River's migrations: %w", err)
	}

	var script strings.Builder
	script.WriteString("-- River's tables. From here to the end mark, the SQL is River's, under the Mozilla Public License 2.0:\n" +
		"-- https://github.com/riverqueue/river\n")
	for _, name := range names[:riverVersion] {
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return "", fmt.Errorf("read River's migration: %w", err)
		}
		script.WriteString("\n" + strings.TrimSpace(string(text)) + "\n")
	}
	fmt.Fprintf(&script, "\nINSERT INTO outbox.river_migration (line, version) SELECT 'main', generate_series(1, %d);\n"+
		"-- End of River's SQL.\n", riverVersion)

	return strings.NewReplacer(
		"/* TEMPLATE: schema */", Name+".",
		// Postgres cannot use an enum value in the transaction that added it, so the type starts with it.
		"  'discarded',\n  'retryable',", "  'discarded',\n  'pending',\n  'retryable',",
	).Replace(script.String()), nil
}
