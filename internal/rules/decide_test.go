package rules_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

var usual = rules.Policy{
	Contract:     rules.Contract{Mode: rules.ModeReplay, Window: time.Hour, CreateTimeout: 10 * time.Second},
	RetryInitial: time.Second, RetryMax: 5 * time.Minute, ReviewAfter: 24 * time.Hour,
}

// firstCall is the whole life of most reservations.
func firstCall(answer rules.Answer) rules.Decision {
	record := rules.Record{Status: rules.Pending, Version: 1, OpenSince: start}
	record = rules.Decide(&usual, record, rules.Wake{}, start, 0).Record
	record = rules.Decide(&usual, record, rules.Ready{Op: rules.Create, Fingerprint: 7}, start, 0).Record
	return rules.Decide(&usual, record, rules.Answered{Answer: answer}, start, 0)
}

func TestAFirstCallThatSettlesLeavesNoFactsToStore(t *testing.T) {
	t.Parallel()
	for _, outcome := range []rules.Outcome{rules.OutcomeConfirmed, rules.OutcomeRejected} {
		decision := firstCall(rules.Answer{Outcome: outcome, Ref: "b1"})
		require.True(t, decision.Record.Settled())
		assert.Zero(t, decision.Record.Facts)
		assert.Zero(t, decision.Next)
		assert.Empty(t, decision.Notes)
		assert.Equal(t, 1, decision.Record.Attempts)
		assert.Equal(t, start, decision.Record.LastAttemptAt)
	}
}

func TestAFirstCallAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, func() { firstCall(rules.Answer{Outcome: rules.OutcomeConfirmed, Ref: "b1"}) }))
}

func TestAReviewIsNotedInTheHistoryOnce(t *testing.T) {
	t.Parallel()
	decision := firstCall(rules.Answer{Outcome: rules.OutcomeReview})
	assert.Equal(t, []rules.Note{{Operation: "review", Outcome: "provider_answer"}}, decision.Notes)
	assert.Empty(t, rules.Decide(&usual, decision.Record, rules.Tick{}, start, 0).Notes)

	verdict := rules.Resolved{Verdict: rules.VerdictConfirmed, SeenVersion: decision.Record.Version, SeenAttempts: 1}
	assert.Empty(t, rules.Decide(&usual, decision.Record, verdict, start, 0).Notes)
}

func TestALookupIsShownButIsNoAttempt(t *testing.T) {
	t.Parallel()
	policy := usual
	policy.LookupTimeout = time.Second
	record := firstCall(rules.Answer{Outcome: rules.OutcomeUnknown}).Record
	for _, event := range []rules.Event{
		rules.Ready{Op: rules.Lookup}, rules.Answered{Answer: rules.Answer{Outcome: rules.OutcomeAbsent}},
	} {
		record = rules.Decide(&policy, record, event, start.Add(time.Minute), 0).Record
	}
	assert.Equal(t, rules.OutcomeAbsent, record.LastLookup)
	assert.Equal(t, 1, record.Attempts)
	assert.Equal(t, start, record.LastAttemptAt)
}

func TestAReservationIsNotSettledWhileACancelWaits(t *testing.T) {
	t.Parallel()
	record := firstCall(rules.Answer{Outcome: rules.OutcomeConfirmed}).Record
	require.Equal(t, start, record.SettledAt)
	record = rules.Decide(&usual, record, rules.CancelRequested{}, start, 0).Record
	assert.False(t, record.Settled())
	assert.Zero(t, record.SettledAt)
}

func TestATimerIsNoCall(t *testing.T) {
	t.Parallel()
	assert.False(t, rules.Next{At: start}.Due(start))
	assert.True(t, rules.Next{Op: rules.Create, At: start}.Due(start))
}

func TestThereIsNoQuietTimeBeforeACall(t *testing.T) {
	t.Parallel()
	assert.Zero(t, usual.QuietAt(&rules.Record{Status: rules.Pending}))
}

func TestBackoffIsPositiveAndCappedAtAnyAttempt(t *testing.T) {
	t.Parallel()
	for _, most := range []time.Duration{time.Millisecond, 5 * time.Minute, math.MaxInt64} {
		policy := rules.Policy{RetryInitial: time.Second, RetryMax: most}
		for _, failures := range []int{64, 1000, math.MaxInt} {
			assert.Equal(t, most/2, policy.Backoff(failures, 0))
			longest := policy.Backoff(failures, math.Nextafter(1, 0))
			assert.Greater(t, longest, most/10*9)
			assert.LessOrEqual(t, longest, most)
		}
	}
}

func TestTheThousandthAttemptStillWaits(t *testing.T) {
	t.Parallel()
	policy := usual
	policy.ReviewAfter = 1000 * time.Hour
	decision := rules.Decision{Record: rules.Record{Status: rules.Pending, OpenSince: start}, Next: rules.Next{At: start}}
	var now time.Time
	for range 1000 {
		now = decision.Next.At
		decision = rules.Decide(&policy, decision.Record, rules.Ready{Op: rules.Create}, now, 0)
		decision = rules.Decide(&policy, decision.Record, rules.Answered{Answer: rules.Answer{Outcome: rules.OutcomeNotSent}}, now, 0.5)
	}
	assert.Equal(t, 1000, decision.Record.Attempts)
	assert.Equal(t, rules.Next{Op: rules.Create, At: now.Add(policy.RetryMax * 3 / 4)}, decision.Next)
}

func BenchmarkFirstCall(b *testing.B) {
	for b.Loop() {
		firstCall(rules.Answer{Outcome: rules.OutcomeConfirmed, Ref: "b1"})
	}
}
