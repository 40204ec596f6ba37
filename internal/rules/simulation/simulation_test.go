package simulation_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/rules/simulation"
)

const quickRuns = 10_000

var (
	runs  = flag.Uint64("runs", quickRuns, "how many runs to simulate")
	first = flag.Uint64("seed", 0, "the first run's seed")
	lines = flag.Int("lines", 40, "how many lines of a failed run's trace to print")
)

func TestNoRunBreaksAPromise(t *testing.T) {
	t.Parallel()
	var reservations, calls, faults int
	rested := map[string]int{}
	for seed := *first; seed < *first+*runs; seed++ {
		result := simulation.Run(simulation.Correct(), seed)
		if result.Broken != nil {
			t.Fatalf("%s\n%s\nTo see it again: make simulate RUNS=1 SEED=%d",
				result.Broken, simulation.Trace(simulation.Correct(), seed, *lines), seed)
		}
		reservations, calls, faults = reservations+len(result.Rested), calls+result.Calls, faults+result.Faults
		for _, record := range result.Rested {
			rested[describe(&record)]++
		}
	}

	report := fmt.Sprintf("%d runs, %d reservations, %d calls, %d faults. At rest:", *runs, reservations, calls, faults)
	for _, state := range slices.Sorted(maps.Keys(rested)) {
		report += fmt.Sprintf("\n%9d %s", rested[state], state)
	}
	t.Log(report)
}

func describe(record *rules.Record) string {
	if record.Review != "" {
		return "review: " + string(record.Review)
	}
	return string(record.Status)
}

// A model that never reached a state would prove nothing about it.
func TestRunsReachEveryEnding(t *testing.T) {
	t.Parallel()
	missing := map[string]bool{"PENDING": true, "CONFIRMED": true, "REJECTED": true, "CANCELLED": true}
	for _, review := range rules.Reviews() {
		// Only a provider that breaks its contract can cause this one.
		if review != rules.ReviewLateCancel {
			missing[describe(&rules.Record{Review: review})] = true
		}
	}
	for seed := uint64(0); seed < quickRuns && len(missing) > 0; seed++ {
		for _, record := range simulation.Run(simulation.Correct(), seed).Rested {
			delete(missing, describe(&record))
		}
	}
	assert.Empty(t, missing)
}

func TestASeedAlwaysPlaysTheSameRun(t *testing.T) {
	t.Parallel()
	for seed := range uint64(50) {
		once := simulation.Trace(simulation.Correct(), seed, 100_000)
		require.Contains(t, once, "rules.Tick")
		require.Equal(t, once, simulation.Trace(simulation.Correct(), seed, 100_000))
	}
}
