package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// requireExit runs the binary, and returns all that it printed.
func requireExit(t *testing.T, w *relaytest.World, code int, args ...string) string {
	t.Helper()
	command := w.Command(args...)
	command.Env = append(command.Env, "API_TOKEN=token")
	output, _ := command.CombinedOutput()
	require.Equal(t, code, command.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

func TestInitWritesAValidFileAndOverwritesNone(t *testing.T) {
	t.Parallel()
	w, file := relaytest.New(t), filepath.Join(t.TempDir(), "relay.yaml")
	assert.Contains(t, requireExit(t, w, 1, "init", "-c", file, "--preset", "paypal"), "is not a preset")
	requireExit(t, w, 0, "init", "-c", file)
	assert.Contains(t, requireExit(t, w, 0, "check", "-c", file, "--offline"), "a booking whose answer is lost goes to review")

	require.NoError(t, os.WriteFile(file, []byte("mine"), 0o600))
	assert.Contains(t, requireExit(t, w, 1, "init", "-c", file), "exists already")
	kept, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(kept))
}

func TestCheckShowsRequestsAndTriesTheWriteBack(t *testing.T) {
	t.Parallel()
	w, payload := relaytest.New(t), filepath.Join(t.TempDir(), "payload.json")
	hotel := w.AddProvider(simulator.Config{Token: "hotel-secret"}, simulator.Block{Cancel: true})
	require.NoError(t, os.WriteFile(payload, []byte("\uFEFF{\"room\": 12}\r\n"), 0o600))
	output := requireExit(t, w, 0, "check", "--payload", "@"+payload)
	for _, part := range []string{"POST " + hotel.URL + "/reservations?reference=sample-1", "Authorization: [secret]", "\n{\"room\": 12}\n", "DELETE ", "fits the database"} {
		assert.Contains(t, output, part)
	}
	assert.NotRegexp(t, "hotel-secret|warning", output)
	assert.Zero(t, hotel.Stats().Calls)

	hotel.Settings.Extra = "write_back: {table: orders, id: ref, status: status}"
	assert.Regexp(t, `warning: relay.yaml:\d+: write_back reads all of table`, requireExit(t, w, 0, "check"))
	hotel.Settings.Extra = "write_back: UPDATE orders o SET state = c.status FROM changes c WHERE o.id = c.subject"
	assert.Regexp(t, `relay.yaml:\d+: .*"state"`, requireExit(t, w, 1, "check"))
}

func TestProbeNeedsConsentAndFailsIfTheKeyIsIgnored(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{Lookup: true, Cancel: true})
	assert.Contains(t, requireExit(t, w, 1, "probe", "hotel", "--payload={}"), "--make-real-bookings")
	assert.Zero(t, hotel.Stats().Calls)
	assert.Contains(t, requireExit(t, w, 0, "probe", "hotel", "--payload={}", "--make-real-bookings"), "8 passed, 0 unproved, 0 failed")

	claim := filepath.Join(t.TempDir(), "claim.yaml")
	require.NoError(t, os.WriteFile(claim, []byte(w.YAML()), 0o600))
	hotel.Configure(func(c *simulator.Config) { c.Mode = simulator.None })
	assert.Contains(t, requireExit(t, w, 1, "probe", "hotel", "-c", claim, "--payload={}", "--make-real-bookings"), "the provider ignores the key")
}
