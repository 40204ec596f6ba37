//go:build monitoring

// Package monitoring tests what deploy/monitoring ships, with a real Prometheus that scrapes the demo.
package monitoring

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	require.NoError(t, err)
	return string(text)
}

func TestPrometheusScrapingTheDemo(t *testing.T) {
	shipped := read(t, "deploy/monitoring/alerts.yml")
	shortened := regexp.MustCompile(`for: \d+m`).ReplaceAllString(strings.ReplaceAll(shipped, "15 * 60", "5"), "for: 2s")
	target := start(t, `http://(\S+)/metrics`, relaytest.Binary(t), "demo")
	server := startPrometheus(t, target, shortened)

	t.Run("fires the alerts for the order in doubt, and no others", func(t *testing.T) {
		ctx := t.Context()
		eventually(t, func(t *assert.CollectT) {
			var firing []string
			for _, alert := range server.query(ctx, t, `ALERTS{alertstate="firing"}`) {
				firing = append(firing, alert.Metric["alertname"]+" "+alert.Metric["provider"])
			}
			assert.ElementsMatch(t, []string{"OutboxOldUnknown taxi", "OutboxReviewWaiting taxi"}, firing)
		})
	})

	t.Run("has every metric that the rules, the dashboard or the manual names, and no other", func(t *testing.T) {
		manual := read(t, "docs/monitoring.md")
		named := regexp.MustCompile(`\boutbox_[a-z_]+`).FindAllString(shipped+read(t, "deploy/monitoring/dashboard.json")+manual, -1)
		var served []string
		for _, series := range server.query(t.Context(), t, `count by (__name__) ({__name__=~"outbox_.+"})`) {
			family := regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(series.Metric["__name__"], "")
			served = append(served, family, series.Metric["__name__"])
			assert.Contains(t, manual, "`"+family+"`")
		}
		assert.Subset(t, served, slices.Compact(slices.Sorted(slices.Values(named))))
	})

	t.Run("answers every query of the dashboard with a number", func(t *testing.T) {
		var dashboard struct {
			Panels []struct {
				Title   string
				Targets []struct{ Expr string }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(read(t, "deploy/monitoring/dashboard.json")), &dashboard))
		require.NotEmpty(t, dashboard.Panels)
		variables := strings.NewReplacer("$job", "demo", "$provider", ".+", "$__rate_interval", "1m")
		ctx := t.Context()
		for _, panel := range dashboard.Panels {
			require.NotEmpty(t, panel.Targets, panel.Title)
			for _, target := range panel.Targets {
				eventually(t, func(t *assert.CollectT) {
					// NaN is not greater than anything.
					assert.NotEmpty(t, server.query(ctx, t, "("+variables.Replace(target.Expr)+") > -Inf"), panel.Title)
				})
			}
		}
	})
}

func TestEachAlertHasARunbookEntryAndARuleTest(t *testing.T) {
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/monitoring/alerts.yml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Contains(t, read(t, "docs/monitoring.md"), "\n### "+alert[1]+"\n")
		assert.Contains(t, read(t, "deploy/monitoring/alerts_test.yml"), "docs/monitoring.md#"+strings.ToLower(alert[1])+"\n")
	}
}
