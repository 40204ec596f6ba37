package cli

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// endpoints returns a function that gets a path at the replica's --metrics-listen.
func endpoints(t *testing.T, process *relaytest.Process) func(path string) (int, string) {
	t.Helper()
	address := regexp.MustCompile(`"metrics_url":"([^"]+)/metrics"`).FindStringSubmatch(process.Log())
	require.NotNil(t, address)
	return func(path string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address[1]+path, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, string(body)
	}
}

func TestMetricsTellWhatHappenedAndNameNoKey(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	get := endpoints(t, d.StartProcess())
	const sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'outbox-relay-metrics'"
	assert.Zero(t, d.Count(sessions), "a replica that is not scraped opens no connection for metrics")
	_, before := get("/metrics")

	d.hotel.OrderMany("booked", 3)
	d.hotel.Order("lost", simulator.DropAfter)
	d.hotel.Order("full", simulator.SoldOut)
	d.Exec("SELECT outbox.enqueue('hotel', 'no-such-order', '{}'), outbox.enqueue('hotel', 'later', '{}', run_at => now() + interval '1 day')")
	want := []string{
		`outbox_calls_total{operation="create",outcome="confirmed",provider="hotel"} 4`,
		`outbox_calls_total{operation="create",outcome="rejected",provider="hotel"} 1`,
		`outbox_calls_total{operation="create",outcome="unknown",provider="hotel"} 1`,
		`outbox_call_duration_seconds_count{operation="create",provider="hotel"} 6`,
		`outbox_calls_in_flight{provider="hotel"} 0`,
		`outbox_status_changes_total{provider="hotel",status="CONFIRMED"} 4`,
		`outbox_reservations{provider="hotel",status="CONFIRMED"} 4`,
		`outbox_reservations{provider="hotel",status="UNKNOWN"} 1`,
		`outbox_reservations{provider="hotel",status="PENDING"} 1`,
		`outbox_oldest_pending_age_seconds{provider="hotel"} 0`,
		`outbox_reservations_in_review{provider="hotel"} 1`,
		`outbox_write_backs_owed{provider="hotel"} 1`,
		`outbox_live_replicas{provider="hotel"} 1`,
		`outbox_ready 1`,
	}
	var after string
	d.Await("the metrics hold "+strings.Join(want, "\n"), func() bool {
		_, after = get("/metrics")
		return assert.Subset(new(assert.CollectT), strings.Split(after, "\n"), want)
	})

	assert.Equal(t, strings.Count(before, "\noutbox_"), strings.Count(after, "\noutbox_"), "work adds no series")
	assert.NotContains(t, after, "no-such-order")
	assert.LessOrEqual(t, d.Count(sessions), 1)
	problems, err := promlint.New(strings.NewReader(after)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestAnotherRolesLongTransactionShowsAsVacuumLag(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	get := endpoints(t, d.StartProcess())
	_, err := d.Begin().Exec(t.Context(), "SELECT pg_current_xact_id()")
	require.NoError(t, err)
	d.Exec("DO $$ BEGIN FOR i IN 1..1000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$")
	_, metrics := get("/metrics")
	assert.Regexp(t, `\noutbox_vacuum_lag_transactions \d{4}`, metrics)
}

func TestWithoutItsDatabaseAReplicaIsAliveNotReadyAndStillScraped(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	var proxy *faultproxy.Proxy
	proxy, d.RelayURL = faultproxy.ForURL(t, d.RelayURL)
	get := endpoints(t, d.StartProcess())
	await := func(path string, want int) {
		d.Await(path+" changes", func() bool { status, _ := get(path); return status == want })
	}
	await("/readyz", http.StatusOK)

	proxy.Stall(true)
	status, metrics := get("/metrics")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, metrics, "\noutbox_database_up 0\n")
	assert.Contains(t, metrics, "\noutbox_calls_total{")
	assert.NotContains(t, metrics, "\noutbox_reservations", "a gauge that is not known must not pass for zero")
	await("/readyz", http.StatusServiceUnavailable)
	status, _ = get("/healthz")
	assert.Equal(t, http.StatusOK, status)

	proxy.Stall(false)
	await("/readyz", http.StatusOK)
	d.Await("the gauges are back", func() bool {
		_, metrics := get("/metrics")
		return strings.Contains(metrics, "\noutbox_database_up 1\n")
	})
}
