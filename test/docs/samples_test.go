package docs

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

func TestSQLSamplesRun(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	w.AddProvider(simulator.Config{}, simulator.Block{})
	// The first page makes the roles that others use. The rest have tests that follow them step by step.
	pages := []page{readPage(t, "docs/operations.md")}
	for _, p := range manual(t) {
		if !slices.Contains([]string{pages[0].name, "README.md", "docs/sql.md", "docs/recipes.md"}, p.name) {
			pages = append(pages, p)
		}
	}

	// Roles belong to the whole server, so these get names of their own, and are never committed.
	roles := regexp.MustCompile(`\b(shop|outbox_relay)\b`)
	tx := w.Begin()
	for _, p := range pages {
		for _, sample := range p.blocks["sql"] {
			require.NotContains(t, sample, "COMMIT", p.name)
			_, err := tx.Exec(t.Context(), roles.ReplaceAllString(sample, w.RelayRole+"_$1"))
			require.NoError(t, err, "%s:\n%s", p.name, sample)
		}
	}
	require.NoError(t, tx.Rollback(t.Context()))
}

func TestYAMLSamplesLoad(t *testing.T) {
	w := relaytest.New(t)
	w.Exec("ALTER TABLE orders RENAME ref TO reservation_id")
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
	for _, p := range manual(t) {
		for _, sample := range p.blocks["yaml"] {
			for _, variable := range regexp.MustCompile(`env\.(\w+)`).FindAllStringSubmatch(sample, -1) {
				t.Setenv(variable[1], "a-secret")
			}
			switch {
			case strings.HasPrefix(sample, "providers:"):
				_, err := config.Parse(p.name, []byte(sample))
				assert.NoError(t, err)
			case strings.HasPrefix(sample, "write_back:"):
				hotel.Settings.Extra = sample
				replica, err := relay.New(t.Context(), w.Options())
				require.NoError(t, err, p.name)
				replica.Close()
			default:
				assert.Equal(t, "docs/monitoring.md", p.name, "only Prometheus's sample is checked elsewhere:\n%s", sample)
			}
		}
	}
}
