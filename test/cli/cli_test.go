// Package cli tests the real binary as its operator meets it: commands, metrics, health checks and traces.
package cli

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

// desk is a world whose hotel neither deduplicates nor has a lookup, so a lost answer goes to review.
type desk struct {
	*relaytest.World
	t     *testing.T
	hotel *relaytest.Provider
}

func newDesk(t *testing.T) desk {
	t.Helper()
	w := relaytest.New(t)
	return desk{w, t, w.AddProvider(simulator.Config{Mode: simulator.None}, simulator.Block{Cancel: true})}
}

type output struct{ stdout, stderr string }

// run runs outbox-relay and requires an exit code.
func (d desk) run(code int, args ...string) output {
	d.t.Helper()
	return finish(d.t, code, d.Command(args...))
}

func finish(t *testing.T, code int, command *exec.Cmd) output {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	require.Equal(t, code, command.ProcessState.ExitCode(), "%q: %v\n%s%s", command.Args[1:], err, &stdout, &stderr)
	return output{stdout.String(), stderr.String()}
}

func (d desk) requests() int { return d.Count("SELECT count(*) FROM outbox.request") }

// row has the fields of the commands' JSON that the tests read.
type row struct{ Key, Status, Outcome, Error string }

func jsonLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		require.NoError(t, json.Unmarshal([]byte(line), &value), line)
		values = append(values, value)
	}
	return values
}
