package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

const sampleAPI = "https://api.hotel.example"

// The reader changes the addresses of the database and the API, and nothing else.
func TestTheREADMELeadsToAConfirmedOrder(t *testing.T) {
	t.Parallel()
	readme := readPage(t, "README.md")
	require.Len(t, readme.blocks["sh"], 4)
	setUp, start, look := readme.blocks["sh"][1], readme.blocks["sh"][2], readme.blocks["sh"][3]
	enqueue, createTable := readme.blocks["sql"][0], readme.blocks["sql"][1]

	databaseURL := pgtest.NewDatabase(t)
	admin := pgtest.NewPool(t, databaseURL)
	owner, ownerURL := pgtest.NewRole(t, databaseURL)
	_, err := admin.Exec(t.Context(), "GRANT CREATE ON SCHEMA public TO "+owner+
		"; GRANT CREATE ON DATABASE "+admin.Config().ConnConfig.Database+" TO "+owner)
	require.NoError(t, err)
	hotel := simulator.New(t, simulator.Config{Mode: simulator.None, Token: "your-token"})

	clone := t.TempDir()
	require.NoError(t, os.Symlink(filepath.Dir(relaytest.Binary(t)), filepath.Join(clone, "bin")))
	require.NoError(t, os.WriteFile(filepath.Join(clone, "relay.yaml"), []byte(strings.ReplaceAll(readme.blocks["yaml"][0], sampleAPI, hotel.URL)), 0o600))
	setUp = regexp.MustCompile(`postgres://[^']*`).ReplaceAllLiteralString(strings.TrimPrefix(setUp, "make build\n"), ownerURL)
	terminal := func(script string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "bash", "-e", "-c", setUp+script)
		command.Dir, command.Env = clone, []string{"PATH=" + os.Getenv("PATH"), "OUTBOX_LISTEN=127.0.0.1:0"}
		return command
	}
	psql := func(sql string) {
		command := terminal(`psql -v ON_ERROR_STOP=1 "$DATABASE_URL"`)
		command.Stdin = strings.NewReader(sql)
		succeeds(t, command)
	}

	psql(createTable)
	first := background(t, terminal(start))
	assert.Contains(t, first.await(`(?s)(.*)the relay is running`), "a booking whose answer is lost goes to review")
	psql(enqueue)
	eventually(t, "the order is confirmed", func() bool {
		return regexp.MustCompile(`(?s)o-1 +\| CONFIRMED \| res_1\n.*create +confirmed`).MatchString(succeeds(t, terminal(look)))
	})
	assert.Equal(t, 1, hotel.Stats().Bookings)
}
