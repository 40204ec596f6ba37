package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/httpapi"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

const token = "tok-5ecret-5ecret-5ecret"

func TestMain(m *testing.M) {
	for _, name := range []string{"HOTEL_TOKEN", "HOTEL_KEY", "API_TOKEN", "STRIPE_SECRET_KEY", "OCTO_API_KEY"} {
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

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// describe returns all that a file says: its routes' settings and the requests that they make.
func describe(t *testing.T, file string) string {
	t.Helper()
	routes, err := config.Parse("relay.yaml", []byte(file))
	require.NoError(t, err)
	var all strings.Builder
	for _, route := range routes {
		api := route.Provider.(*httpapi.API)
		route.Provider, route.WriteBack.Source = nil, ""
		fmt.Fprintf(&all, "%+v %+v\n", route, api.Contract())
		for _, op := range []provider.Operation{provider.Create, provider.Lookup, provider.Cancel} {
			request, _ := api.Preview(op, provider.Reservation{Key: "k", IdempotencyKey: "i", Ref: "r", Payload: []byte(`{"amount": 1}`)})
			all.WriteString(request + "\n")
		}
	}
	return all.String()
}

func TestFileIsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	clean := readFile(t, "testdata/full.yaml")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, saved := range []string{
		"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "---\n" + clean, "\n\n" + clean + "\n\n", clean + "---\n",
		strings.NewReplacer("POST", "post", "mode: replay", "mode: Replay", "then: confirmed", "then: CONFIRMED").Replace(clean),
		strings.Replace(clean, "X-Api-Key", "x-api-key", 1), strings.Replace(clean, "25/s", "1500 / m", 1),
	} {
		assert.Equal(t, describe(t, clean), describe(t, saved))
	}
}

func TestFileOverridesItsPreset(t *testing.T) {
	t.Parallel()
	got := describe(t, `
x-shared: &shared {preset: stripe, auth: {bearer: x}}
providers:
  pay:
    <<: *shared
    lookup: null
    create: {form: {capture_method: manual, off_session: null}}`)
	assert.Regexp(t, `amount=1&confirm=true&metadata%5Boutbox_key%5D=k&metadata%5Boutbox_id%5D=\w{64}&capture_method=manual\n`, got)
	assert.Contains(t, got, "LookupTimeout:0s")
}

func TestFilesRulesAreTriedBeforeThePresets(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{})
	routes, err := config.Parse("relay.yaml", []byte(`providers: {hotel: {preset: idempotency-key, base_url: "`+sim.URL+`", idempotency: {window: 1h},
  create: {path: /reservations, rules: [{when: key == "odd", then: review}]}}}`))
	require.NoError(t, err)
	for key, want := range map[string]provider.Outcome{"odd": provider.Review, "usual": provider.Confirmed} {
		call, err := routes[0].Provider.Prepare(provider.Create, provider.Reservation{Key: key, IdempotencyKey: key, Payload: []byte(`{"reference": "` + key + `"}`)})
		require.NoError(t, err)
		assert.Equal(t, want, call.Send(t.Context(), time.Now().Add(time.Minute)).Outcome)
	}
}

func TestStartersLoadWithAndWithoutTheirCommentedSettings(t *testing.T) {
	t.Parallel()
	commented := regexp.MustCompile(`(?m)^( +)# ((?:lookup|cancel|write_back|rate_limit|result):|  +(?:- |[a-z]+:))`)
	for _, preset := range append(config.Presets(), "") {
		starter, err := config.Starter(preset)
		require.NoError(t, err)
		assert.NotContains(t, describe(t, string(starter)), "Table:orders")
		assert.Contains(t, describe(t, commented.ReplaceAllString(string(starter), "$1$2")), "Table:orders")
	}
}

func TestNamesNeedNoSecrets(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "relay.yaml")
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(readFile(t, "testdata/short.yaml"), "HOTEL_TOKEN", "NOT_SET")), 0o600))
	names, err := config.Names(path)
	require.NoError(t, err)
	assert.Equal(t, []string{"hotel"}, names)
}
