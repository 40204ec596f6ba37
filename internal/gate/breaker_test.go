package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

func call(t *testing.T, g *Gate, k kind, outcomes ...rules.Outcome) {
	t.Helper()
	for _, outcome := range outcomes {
		arrive(t, g, k).leave(t, g, outcome)
	}
}

func TestOnlyFailuresInARowOpenTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 3, false)
		for _, answer := range []rules.Outcome{
			rules.OutcomeConfirmed, rules.OutcomeRejected, rules.OutcomeDuplicate, rules.OutcomeInProgress, rules.OutcomeReview,
		} {
			call(t, g, firstCall, rules.OutcomeUnknown, rules.OutcomeUnknown, answer)
		}
		call(t, g, firstCall, rules.OutcomeUnknown, "", rules.OutcomeNotSent, "")
		require.False(t, g.BreakerOpen())
		call(t, g, repeat, rules.OutcomeNotProcessed)
		require.True(t, g.BreakerOpen())
	})
}

func TestTimeoutsThatEndTogetherDoNotOpenTheBreakerIfLaterCallsWorked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 2, false)
		slow := []*worker{arrive(t, g, firstCall), arrive(t, g, firstCall), arrive(t, g, firstCall)}
		call(t, g, firstCall, rules.OutcomeConfirmed)
		for _, w := range slow {
			w.leave(t, g, rules.OutcomeUnknown)
		}
		require.False(t, g.BreakerOpen())
	})
}

func TestAnOpenBreakerProbesEverLessOftenAndOneSuccessClosesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 1, false)
		for range 2 { // the second outage starts afresh
			call(t, g, firstCall, rules.OutcomeUnknown)
			for _, milliseconds := range []int{500, 1000, 2000, 4000, 4000} {
				probe := arrive(t, g, firstCall)
				pass(time.Duration(milliseconds)*time.Millisecond - 1)
				require.False(t, probe.admitted.Load())
				pass(1)
				probe.leave(t, g, rules.OutcomeUnknown)
			}
			probe, waiting := arrive(t, g, firstCall), arrive(t, g, firstCall)
			pass(longestProbeWait)
			require.False(t, waiting.admitted.Load())
			probe.leave(t, g, rules.OutcomeConfirmed)
			require.False(t, g.BreakerOpen())
			waiting.leave(t, g, rules.OutcomeConfirmed)
		}
	})
}

func TestAProbeThatHangsDoesNotStopTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 1, false)
		call(t, g, firstCall, rules.OutcomeUnknown)
		hanging, next := arrive(t, g, firstCall), arrive(t, g, firstCall)
		pass(longestProbeWait)
		require.True(t, hanging.admitted.Load() && next.admitted.Load())
	})
}

func TestAPassThatWasNotUsedDoesNotUseUpTheProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 1, false)
		call(t, g, firstCall, rules.OutcomeUnknown)
		withdrawn, wanted, next := arrive(t, g, firstCall), arrive(t, g, firstCall), arrive(t, g, firstCall)
		pass(firstProbeWait)
		withdrawn.leave(t, g, "")
		wanted.leave(t, g, rules.OutcomeUnknown)
		require.False(t, next.admitted.Load())
	})
}

func TestEachOperationHasItsOwnBreaker(t *testing.T) {
	for _, broken := range kinds {
		synctest.Test(t, func(t *testing.T) {
			g := New(10, 1, false)
			call(t, g, broken, rules.OutcomeUnknown)
			for _, k := range kinds {
				w := arrive(t, g, k)
				require.Equal(t, k.op != broken.op, w.admitted.Load())
				require.Equal(t, k.op == broken.op, g.Probing(k.op))
				if w.admitted.Load() {
					w.leave(t, g, rules.OutcomeConfirmed)
				}
			}
			require.True(t, g.BreakerOpen())
		})
	}
}

func TestRepeatsThatAlwaysFailCannotKeepTheBreakerOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 1, false)
		call(t, g, repeat, rules.OutcomeUnknown)
		doomed, alsoDoomed, sound := arrive(t, g, repeat), arrive(t, g, repeat), arrive(t, g, firstCall)
		pass(firstProbeWait)
		doomed.leave(t, g, rules.OutcomeUnknown)
		pass(2 * firstProbeWait)
		require.False(t, alsoDoomed.admitted.Load())
		sound.leave(t, g, rules.OutcomeConfirmed)
		require.False(t, g.BreakerOpen())
	})
}
