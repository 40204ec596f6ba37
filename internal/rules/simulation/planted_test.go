package simulation_test

import (
	"testing"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/rules/simulation"
)

// misled plants a bug in the rules by changing what they are told.
func misled(mislead func(policy *rules.Policy, record *rules.Record, event *rules.Event)) func(*simulation.Relay) {
	return func(relay *simulation.Relay) {
		relay.Decide = func(policy *rules.Policy, record rules.Record, event rules.Event, now time.Time, jitter float64) rules.Decision {
			policy = new(*policy)
			mislead(policy, &record, &event)
			return rules.Decide(policy, record, event, now, jitter)
		}
	}
}

func timeoutAs(outcome rules.Outcome) func(*simulation.Relay) {
	return misled(func(_ *rules.Policy, _ *rules.Record, event *rules.Event) {
		if answered, ok := (*event).(rules.Answered); ok && answered.Answer.Outcome == rules.OutcomeUnknown {
			*event = rules.Answered{Answer: rules.Answer{Outcome: outcome}}
		}
	})
}

func ignored[E rules.Event]() func(*simulation.Relay) {
	return misled(func(_ *rules.Policy, _ *rules.Record, event *rules.Event) {
		if _, ok := (*event).(E); ok {
			*event = rules.JobEnded{}
		}
	})
}

var plantedBugs = []struct {
	name   string
	breaks simulation.Promise
	plant  func(*simulation.Relay)
}{
	{"a new key on retry", simulation.Once, func(relay *simulation.Relay) {
		relay.Key = func(record *rules.Record) int { return record.Attempts }
	}},
	{"timeout taken as failure", simulation.NoOrphan, timeoutAs(rules.OutcomeRejected)},
	{"timeout taken as not sent", simulation.Truthful, timeoutAs(rules.OutcomeNotSent)},
	{"no fencing", simulation.Truthful, func(relay *simulation.Relay) {
		relay.MaySave = func(int, int) bool { return true }
	}},
	{"a stalled replica sends late", simulation.Once, func(relay *simulation.Relay) {
		relay.MaySend = func(time.Time, time.Time) bool { return true }
	}},
	{"absence trusted early", simulation.Once, misled(func(policy *rules.Policy, _ *rules.Record, _ *rules.Event) {
		policy.MaxLag /= 2
	})},
	{"resend past the window", simulation.Once, misled(func(policy *rules.Policy, _ *rules.Record, _ *rules.Event) {
		policy.Window *= 2
	})},
	{"a dropped write-back", simulation.WrittenBack, func(relay *simulation.Relay) {
		relay.StaysOwed = func(bool) bool { return false }
	}},
	{"a later refusal clears doubt", simulation.NoOrphan, misled(func(_ *rules.Policy, _ *rules.Record, event *rules.Event) {
		if answered, ok := (*event).(rules.Answered); ok {
			answered.Answer.Replayed = true
			*event = answered
		}
	})},
	{"a repeat's twin is forgotten", simulation.Once, misled(func(_ *rules.Policy, record *rules.Record, _ *rules.Event) {
		record.Facts.Repeated = false
	})},
	{"a refusal is believed after a cancel in doubt", simulation.Truthful, misled(func(_ *rules.Policy, record *rules.Record, _ *rules.Event) {
		record.Facts.CancelInDoubt = false
	})},
	{"a stale verdict is applied", simulation.NoOrphan, misled(func(_ *rules.Policy, record *rules.Record, event *rules.Event) {
		if resolved, ok := (*event).(rules.Resolved); ok {
			resolved.SeenVersion, resolved.SeenAttempts = record.Version, record.Attempts
			*event = resolved
		}
	})},
	{"a restore is ignored", simulation.Truthful, ignored[rules.Restored]()},
	{"a cancel is ignored", simulation.Settles, ignored[rules.CancelRequested]()},
	{"a follower does not wait", simulation.AsAsked, misled(func(_ *rules.Policy, record *rules.Record, _ *rules.Event) {
		record.Blocked = false
	})},
	{"a person is asked in place of a lookup", simulation.Settles, misled(func(policy *rules.Policy, _ *rules.Record, _ *rules.Event) {
		policy.LookupTimeout = 0
	})},
	{"a person is asked about everything", simulation.Settles, misled(func(policy *rules.Policy, _ *rules.Record, _ *rules.Event) {
		policy.ReviewAfter = 0
	})},
	{"nothing is done", simulation.Settles, func(relay *simulation.Relay) {
		relay.Decide = func(_ *rules.Policy, record rules.Record, _ rules.Event, _ time.Time, _ float64) rules.Decision {
			return rules.Decision{Record: record}
		}
	}},
}

func TestEachPlantedBugIsCaught(t *testing.T) {
	t.Parallel()
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			t.Parallel()
			relay := simulation.Correct()
			bug.plant(&relay)
			for seed := range uint64(10 * quickRuns) {
				if broken := simulation.Run(relay, seed).Broken; broken != nil && broken.Promise == bug.breaks {
					t.Log(broken)
					return
				}
			}
			t.Errorf("no run broke %q", bug.breaks)
		})
	}
}
