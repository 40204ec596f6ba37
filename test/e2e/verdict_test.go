package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestWithNoSafeCallAPersonDecidesAndEachVerdictDoesWhatItSays(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: timeout, MaxLag: maxLag})
	s.StartRelay()
	lost := map[string]sim.Fault{"confirmed": sim.DropAfter, "resume": sim.DropAfter, "absent": sim.DropBefore, "resend": sim.DropBefore}
	for key, fault := range lost {
		hotel.Order(key, fault)
	}
	for verdict := range lost {
		require.Equal(t, outbox.Unknown, hotel.AwaitReview(verdict, "unresolved").Status)
		s.awaitQuiet(verdict)
		require.Len(t, hotel.Calls(verdict), 1)
		var ref string
		if verdict == "confirmed" {
			ref = hotel.Held(verdict)[0].Ref
		}
		require.NoError(t, hotel.Resolve(verdict, verdict, ref))
	}

	hotel.AwaitStatus("confirmed", outbox.Confirmed)
	hotel.AwaitStatus("absent", outbox.Cancelled)
	hotel.AwaitStatus("resend", outbox.Confirmed)
	s.awaitHistory("resume", "resolve", "resume")
	require.Equal(t, outbox.Unknown, hotel.AwaitReview("resume", "unresolved").Status, "resume asserts nothing")
	for key, calls := range map[string]int{"confirmed": 1, "absent": 1, "resend": 2, "resume": 1} {
		require.Len(t, hotel.Calls(key), calls, key)
	}
	s.AwaitSQL("NOT EXISTS (SELECT FROM outbox.reservations WHERE write_back_owed)")
	s.RequireOrdersAgree()
}

func TestAVerdictIsRefusedWhileACallCanStillTakeEffect(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: time.Minute, MaxLag: time.Hour})
	s.StartRelay()
	hotel.Order("in-flight", sim.HoldBefore)
	hotel.Order("not-quiet", sim.DropBefore)
	hotel.AwaitHeldCalls(1)
	hotel.AwaitReview("not-quiet", "unresolved")

	require.ErrorContains(t, hotel.Resolve("in-flight", "absent", ""), "is under way")
	require.ErrorContains(t, hotel.Resolve("not-quiet", "absent", ""), "may take effect until")
	require.ErrorContains(t, hotel.Resolve("not-quiet", "resend", ""), "may take effect until")
	hotel.Release()
	hotel.AwaitStatus("in-flight", outbox.Confirmed)
	require.Equal(t, 2, hotel.Stats().Calls)
}

func TestAVerdictIsDroppedIfACallWasMadeBeforeItCommitted(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	var up atomic.Bool
	hotel := s.provider(sim.Config{Hook: downAfterOneLostAnswer(&up)}, sim.Block{Timeout: timeout, MaxLag: maxLag})
	replica := s.StartRelay()
	hotel.Order("o-1")
	hotel.AwaitStatus("o-1", outbox.Unknown)
	replica.Stop()
	s.awaitQuiet("o-1")

	operator := s.Begin()
	_, err := outbox.Resolve(ctx, operator, "hotel", "o-1", outbox.Resolution{Verdict: outbox.VerdictAbsent, Note: "a mistake"})
	require.NoError(t, err)
	up.Store(true)
	s.StartRelay()
	hotel.AwaitStatus("o-1", outbox.Confirmed)
	require.NoError(t, operator.Commit(ctx))
	s.awaitHistory("o-1", "resolve", "dropped")
	require.Equal(t, outbox.Confirmed, hotel.Get("o-1").Status)
}
