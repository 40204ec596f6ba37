package config_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

const token = "tok-5ecret-5ecret-5ecret"

func TestMain(m *testing.M) {
	for _, name := range []string{"HOTEL_TOKEN", "HOTEL_KEY"} {
		if err := os.Setenv(name, token); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestShortFileTakesItsPresetAndTheDefaults(t *testing.T) {
	t.Parallel()
	routes, err := config.Load("testdata/short.yaml")
	require.NoError(t, err)
	require.Len(t, routes, 1)
	assert.Equal(t, provider.Contract{Mode: provider.ModeReplay, Window: 24 * time.Hour, CreateTimeout: 30 * time.Second}, routes[0].Provider.Contract())
	routes[0].Provider = nil
	assert.Equal(t, relay.Route{
		Name: "hotel", Concurrency: 100, BreakerFailures: 20, RetryInitial: time.Second, RetryMax: 5 * time.Minute, ReviewAfter: 24 * time.Hour,
		WriteBack: relay.WriteBack{Table: "orders", ID: "id", Status: "status", Ref: "reservation_id", Source: "testdata/short.yaml:8"},
	}, routes[0])
}

func TestFullFileIsReadAsWritten(t *testing.T) {
	t.Parallel()
	routes, err := config.Load("testdata/full.yaml")
	require.NoError(t, err)
	assert.Equal(t, provider.Contract{
		Mode: provider.ModeReplay, Window: 24 * time.Hour, MaxLag: 2 * time.Minute,
		CreateTimeout: 10 * time.Second, LookupTimeout: 30 * time.Second, CancelTimeout: 30 * time.Second,
	}, routes[0].Provider.Contract())
	assert.Equal(t, 200, routes[0].Concurrency)
	assert.InDelta(t, 25, routes[0].RateLimit, 0)
	assert.Equal(t, []string{"UPDATE orders o SET status = c.status, reservation_id = c.provider_ref\nFROM changes c WHERE o.id = c.subject\n"},
		routes[0].WriteBack.Statements)
}

func TestSimulatorsBlockLoadsInEachMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []simulator.Mode{simulator.Replay, simulator.Reject, simulator.None} {
		sim := simulator.New(t, simulator.Config{Mode: mode, Token: token})
		routes, err := config.Parse("relay.yaml", []byte(sim.RelayYAML(simulator.Block{Lookup: true, Cancel: true, MaxLag: time.Second, Timeout: time.Minute})))
		require.NoError(t, err)
		assert.EqualValues(t, mode, routes[0].Provider.Contract().Mode)
		assert.Equal(t, time.Minute, routes[0].Provider.Contract().CancelTimeout)
	}
}
