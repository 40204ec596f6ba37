package store

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAScriptIsCutOnlyWherePostgresWouldCutIt(t *testing.T) {
	t.Parallel()
	for script, want := range map[string][]statement{
		" ;; -- nothing\n/* at; /* all */ ; */":    nil,
		"SELECT 1;SELECT 2 -- it's; returning":     {{body: "SELECT 1"}, {body: "SELECT 2"}},
		`SELECT 'a;''b', "c;", E'\';', date'\'; x`: {{body: `SELECT 'a;''b', "c;", E'\';', date'\'`}, {body: " x"}},
		"SELECT $$;$$, $é$ $$; $é$, a$b$; $1":      {{body: "SELECT $$;$$, $é$ $$; $é$, a$b$"}, {body: " $1"}},
		"SELECT 1 /* never ends;":                  {{body: "SELECT 1 /* never ends;"}},
		"DELETE FROM t RETURNING key":              {{body: "DELETE FROM t RETURNING key", returning: true}},
		"without":                                  {{body: "without"}},

		"/**/ With a(x) AS (SELECT ')'), update AS (TABLE a) -- (\nTABLE b": {{with: " a(x) AS (SELECT ')'), update AS (TABLE a) -- (\n", body: "TABLE b"}},
		"WITH RECURSIVE a AS (TABLE a) CYCLE x SET y USING z SELECT": {
			{recursive: " RECURSIVE", with: " a AS (TABLE a) CYCLE x SET y USING z ", body: "SELECT"},
		},
		"WITH a AS (TABLE b) (TABLE a)": {{with: " a AS (TABLE b) ", body: "(TABLE a)"}},
	} {
		assert.Equal(t, want, splitStatements(script), script)
	}
}

func TestAnyTextCanBeSplit(t *testing.T) {
	t.Parallel()
	pieces := strings.Split(`with |select|(|)|;|'|"|E'|\|$|$a$|/*|*/|--|é|x| |`+"\n|\xff", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var script strings.Builder
		for range random.IntN(12) {
			script.WriteString(pieces[random.IntN(len(pieces))])
		}
		require.Len(t, codeOf(script.String()), script.Len())
		for _, s := range splitStatements(script.String()) {
			require.Contains(t, script.String(), s.with+s.body)
		}
	}
}
