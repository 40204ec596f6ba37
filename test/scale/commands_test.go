package scale

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/telemetry"
	"github.com/outbox-relay/outbox-relay/relay"
)

// Each time includes starting the process and connecting.
func BenchmarkCommands(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "outbox-relay")
	output, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../../cmd/outbox-relay").CombinedOutput()
	require.NoError(b, err, string(output))
	environment := []string{"DATABASE_URL=" + databaseURL(b)}
	run := func(b *testing.B, line string) string {
		command := exec.CommandContext(b.Context(), binary, strings.Fields(line)...)
		command.Env = environment
		output, err := command.CombinedOutput()
		require.NoError(b, err, string(output))
		return string(output)
	}
	keyOf := func(filters string) string { return strings.Fields(run(b, "list --limit 1 "+filters))[8] }
	middle, newest := strconv.Itoa(*total/2), strconv.Itoa(*total)

	for _, command := range []struct{ name, line, shows string }{
		{"status", "status", "payments"},
		{"list", "list", "o-" + newest},
		{"list as JSON", "list --json --limit 50", "o-" + newest},
		{"list the oldest PENDING", "list --status pending --provider hotel --oldest-first", "PENDING"},
		{"list UNKNOWN", "list --status unknown --provider hotel", "UNKNOWN"},
		{"list review", "list --review", "unresolved"},
		{"list owed", "list --owed", "no row matched"},
		{"list a status that none has", "list --status cancelling", "match"},
		{"list a rare provider", "list --provider rare", "match"},
		{"list an age that few have", "list --older-than 700h", "match"},
		{"search", "list --search order-" + middle, "o-" + middle},
		{"show", "show o-" + middle, "enqueue"},
		{"cancel", "cancel " + keyOf("--status pending"), "cancel"},
		{"resolve", "resolve resume --note benchmark " + keyOf("--review"), "accepted"},
		{"pause", "pause rare", "paused"},
		{"resume", "resume rare", "resumed"},
	} {
		measure(b, command.name, func(b *testing.B) { require.Contains(b, run(b, command.line), command.shows) })
	}
}

func BenchmarkMetrics(b *testing.B) {
	monitor, err := telemetry.Start(b.Context(), "127.0.0.1:0", &relay.Options{DatabaseURL: databaseURL(b)})
	require.NoError(b, err)
	defer monitor.Close()
	measure(b, "scrape", func(b *testing.B) {
		require.Contains(b, request(b, http.MethodGet, monitor.URL+"/metrics"), `outbox_reservations{provider="hotel",status="PENDING"}`)
	})
}
