package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestACancelAtAnyMomentLeavesNothingHeld(t *testing.T) {
	t.Parallel()
	for _, mode := range []sim.Mode{sim.Replay, sim.None} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			hotel := s.provider(sim.Config{Mode: mode},
				sim.Block{Lookup: true, Cancel: true, Timeout: time.Minute, MaxLag: time.Hour})
			hotel.Order("before")
			hotel.Cancel("before")
			hotel.Order("during", sim.HoldBefore)
			hotel.Order("after")
			s.StartRelay()
			hotel.AwaitHeldCalls(1)
			hotel.Cancel("during")
			hotel.AwaitStatus("after", outbox.Confirmed)
			hotel.Cancel("after")

			hotel.Configure(func(c *sim.Config) { c.Hook = downAfterOneLostAnswer(new(atomic.Bool)) })
			hotel.Order("in-doubt")
			hotel.AwaitStatus("in-doubt", outbox.Unknown)
			hotel.Cancel("in-doubt")
			s.awaitHistory("in-doubt", "cancel_request", "accepted")
			creates := len(hotel.Calls("in-doubt", sim.Create))
			hotel.Configure(func(c *sim.Config) { c.Hook = nil })
			hotel.Release()
			s.AwaitSettled()

			require.Empty(t, hotel.Calls("before"))
			require.Len(t, hotel.Calls("in-doubt", sim.Create), creates, "no create follows a cancel")
			require.Equal(t, 3, hotel.Stats().Bookings)
			for _, key := range []string{"before", "during", "in-doubt", "after"} {
				require.Equal(t, "CANCELLED", s.order(key), key)
				require.Empty(t, hotel.Held(key), key)
			}
		})
	}
}

func TestACreateThatArrivesAfterItsCancelIsUndone(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{}, sim.Block{Lookup: true, Cancel: true, Timeout: timeout, MaxLag: time.Hour})
	s.StartRelay()
	hotel.Order("o-1", sim.HoldBefore, sim.HoldBefore)
	hotel.AwaitHeldCalls(1)
	hotel.Cancel("o-1")
	s.awaitHistory("o-1", "cancel_request", "accepted")
	s.awaitHistory("o-1", "lookup", "absent")
	require.Equal(t, outbox.Unknown, hotel.Get("o-1").Status, "an absence proves nothing yet")

	hotel.Release()
	hotel.AwaitStatus("o-1", outbox.Cancelled)
	require.Len(t, hotel.Bookings("o-1"), 1)
	require.Empty(t, hotel.Held("o-1"))
}

func TestACancelOfWhatNeverArrivedWaitsForProofOfAbsence(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Lookup: true, Cancel: true, Timeout: timeout, MaxLag: maxLag})
	replica := s.StartRelay()
	hotel.Order("o-1", sim.DropBefore, sim.DropBefore, sim.DropBefore)
	hotel.AwaitStatus("o-1", outbox.Unknown)
	replica.Stop()
	hotel.Cancel("o-1")
	s.StartRelay()
	cancelled := hotel.AwaitStatus("o-1", outbox.Cancelled)
	require.False(t, cancelled.SettledAt.Before(s.at("quiet_at", "o-1")))
	require.Empty(t, hotel.Calls("o-1", sim.Cancel))
}

func TestAfterARepeatedCreateNoCancelIsSentUntilQuiet(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{}, sim.Block{Cancel: true, Timeout: timeout, MaxLag: maxLag})
	s.StartRelay()
	hotel.Order("o-1", sim.HoldBefore)
	hotel.AwaitStatus("o-1", outbox.Confirmed)
	quiet := s.at("quiet_at", "o-1")
	hotel.Cancel("o-1")
	s.awaitHistory("o-1", "cancel_request", "accepted")
	hotel.Release()
	hotel.AwaitStatus("o-1", outbox.Cancelled)
	require.False(t, s.at("last_attempt_at", "o-1").Before(quiet))
	require.Empty(t, hotel.Held("o-1"))
}

func TestACancelThatFailsIsFollowedUp(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel, final := s.hotel(), s.provider(sim.Config{}, sim.Block{Name: "final"})
	s.StartRelay()
	cancels := map[string]sim.Fault{"answer-lost": sim.DropAfter, "call-lost": sim.DropBefore, "refused": sim.RefuseCancel, "slow": sim.HoldBefore}
	for key, fault := range cancels {
		hotel.Place(scripted(key, sim.Script{sim.Cancel: {fault}}))
	}
	final.Order("no-cancel")
	s.AwaitSettled()
	s.Exec("SELECT outbox.cancel(provider, key) FROM outbox.reservations")

	hotel.AwaitHeldCalls(1)
	require.Equal(t, outbox.Cancelling, hotel.Get("slow").Status, "CANCELLING commits with the claim")
	hotel.Release()

	hotel.AwaitStatus("answer-lost", outbox.Cancelled)
	require.Equal(t, []sim.Operation{sim.Create, sim.Cancel, sim.Lookup}, operations(hotel.Calls("answer-lost")))

	hotel.AwaitStatus("call-lost", outbox.Cancelled)
	calls := hotel.Calls("call-lost")
	require.Equal(t, []sim.Operation{sim.Create, sim.Cancel, sim.Lookup, sim.Cancel}, operations(calls))
	require.Equal(t, calls[1].IdempotencyKey, calls[3].IdempotencyKey)
	require.NotEqual(t, calls[0].IdempotencyKey, calls[1].IdempotencyKey)

	// The provider replays its refusal under the old key, so this needs a new one.
	require.Equal(t, outbox.Confirmed, hotel.AwaitReview("refused", "cancel_refused").Status)
	require.NoError(t, hotel.Resolve("refused", "resume", ""))
	hotel.AwaitStatus("refused", outbox.Cancelled)

	require.Equal(t, outbox.Confirmed, final.AwaitReview("no-cancel", "cannot_cancel").Status)
}

func TestACancelInAnOpenTransactionHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	hotel := s.hotel()
	hotel.Order("o-1", sim.DropAfter)
	service := s.Begin()
	_, err := outbox.Cancel(ctx, service, "hotel", "o-1", "the customer asked")
	require.NoError(t, err)

	s.StartRelay()
	hotel.OrderMany("other", 50)
	s.AwaitSettled()
	hotel.Cancel("other-1")
	s.AwaitSettled()
	require.Equal(t, "CONFIRMED", s.order("o-1"))
	require.Equal(t, "CANCELLED", s.order("other-1"))

	require.NoError(t, service.Commit(ctx))
	require.Equal(t, "the customer asked", hotel.AwaitStatus("o-1", outbox.Cancelled).Reason)
}
