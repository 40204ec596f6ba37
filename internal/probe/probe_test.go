package probe_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/probe"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

var everything = simulator.Block{Lookup: true, Cancel: true}

// run returns the findings that did not pass, as "verdict check: detail", and how many did.
func run(ctx context.Context, t *testing.T, file string, wait time.Duration) (others string, passed int) {
	t.Helper()
	routes, err := config.Parse("relay.yaml", []byte(file))
	require.NoError(t, err)
	options := probe.Options{Payload: []byte(`{"room": 1}`), OtherPayload: []byte(`{"room": 2}`), Wait: wait}
	probe.Run(ctx, routes[0].Provider, options, func(f probe.Finding) {
		if f.Verdict == probe.Passed {
			passed++
		} else {
			others += string(f.Verdict) + " " + f.Check + ": " + f.Detail + "\n"
		}
	})
	return others, passed
}

func assertNothingHeld(t *testing.T, sim *simulator.Simulator) {
	t.Helper()
	require.NotEmpty(t, sim.Ledger().Bookings)
	for _, booking := range sim.Ledger().Bookings {
		assert.False(t, booking.Held(), booking.Ref)
	}
}

func TestHonestProviderPasses(t *testing.T) {
	t.Parallel()
	for name, honest := range map[string]simulator.Config{
		"replay":    {Mode: simulator.Replay},
		"reject":    {Mode: simulator.Reject},
		"202":       {Delay: 50 * time.Millisecond, Hook: simulator.Script{simulator.Create: {simulator.Accepted}}.Hook()},
		"lagging":   {LookupLag: 50 * time.Millisecond},
		"throttled": {Hook: simulator.Script{simulator.Cancel: {simulator.RateLimited}}.Hook()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := simulator.New(t, honest)
			others, passed := run(t.Context(), t, sim.RelayYAML(everything), time.Minute)
			assert.Empty(t, others)
			assert.Equal(t, 8, passed)
			assertNothingHeld(t, sim)
		})
	}
}

func TestProviderThatIgnoresTheKeyIsExposed(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{})
	claim := sim.RelayYAML(everything)
	sim.Configure(func(c *simulator.Config) { c.Mode = simulator.None })
	others, _ := run(t.Context(), t, claim, time.Minute)
	for _, check := range []string{"same key again", "same key at once", "same key, another body"} {
		assert.Contains(t, others, "FAILED "+check+": the provider ignores the key")
	}
	assert.Len(t, sim.Ledger().Bookings, 7)
	assertNothingHeld(t, sim)
}

func TestFalseClaimIsExposed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		truth        simulator.Config
		right, wrong string
		finding      string
	}{
		{simulator.Config{Mode: simulator.Reject}, "mode: reject", "mode: replay", "FAILED same key again: idempotency mode replay expects confirmed"},
		{simulator.Config{LookupLag: time.Hour}, "    create:", "    max_lag: 1ms\n    create:", "FAILED lookup: the booking was"},
		{simulator.Config{}, "== 0, then: absent", "== 0, then: cancelled", "FAILED lookup of an unused key"},
		{simulator.Config{}, "then: cancelled}", "then: confirmed}", "the lookup still says confirmed"},
		{simulator.Config{RefuseCancels: true}, "", "", "FAILED cancel res_1: refused"},
		{simulator.Config{Token: "right"}, "right", "wrong", "FAILED create: not_processed (HTTP 401"},
	} {
		sim := simulator.New(t, c.truth)
		others, _ := run(t.Context(), t, strings.Replace(sim.RelayYAML(everything), c.right, c.wrong, 1), 100*time.Millisecond)
		assert.Contains(t, others, c.finding)
	}
}

func TestLostAnswerIsCleanedUpOrNamed(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{Hook: simulator.Script{simulator.Create: {simulator.DropAfter}}.Hook()})
	run(t.Context(), t, sim.RelayYAML(everything), time.Minute)
	assertNothingHeld(t, sim)

	others, _ := run(t.Context(), t, sim.RelayYAML(simulator.Block{Cancel: true}), time.Minute)
	assert.Contains(t, others, sim.Ledger().Bookings[1].IdempotencyKey+") may have booked")
}

func TestInterruptStillCancels(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	sim := simulator.New(t, simulator.Config{Hook: func(simulator.Request) simulator.Fault {
		interrupt()
		return simulator.NoFault
	}})
	others, _ := run(ctx, t, sim.RelayYAML(everything), time.Minute)
	assert.Equal(t, "FAILED create: interrupted\n", others)
	assertNothingHeld(t, sim)
}
