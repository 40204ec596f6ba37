package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestReservationsThatShareAnOrderingKeyAreCreatedOneAtATimeInOrder(t *testing.T) {
	t.Parallel()
	const lines, length = 6, 10
	s := newShop(t)
	hotel := s.provider(sim.Config{Seed: 1, Rates: sim.Rates{
		sim.Create: {sim.DropAfter: 0.1, sim.DropBefore: 0.1, sim.RateLimited: 0.1, sim.SoldOut: 0.1},
	}}, sim.Block{Lookup: true, Timeout: time.Minute})
	s.StartRelay()
	s.StartRelay()
	for place := range length {
		for line := range lines {
			// A higher priority does not jump the line.
			hotel.Place(outbox.Request{Key: fmt.Sprint(line, "/", place), OrderingKey: fmt.Sprint(line), Priority: 4 - place%4})
		}
	}
	s.AwaitSettled()

	last, turns := map[string]sim.Call{}, 0
	for _, call := range hotel.Ledger().Calls {
		line, _, _ := strings.Cut(call.Key, "/")
		if before := last[line]; before.Key != call.Key {
			require.Less(t, before.Key, call.Key)
			require.False(t, call.At.Before(before.EndedAt), "%s began before %s had ended", call.Key, before.Key)
			turns++
		}
		last[line] = call
	}
	require.Equal(t, lines*length, turns)
	s.RequireOrdersAgree()
}

func TestAStuckReservationHoldsUpOnlyItsOwnOrderingKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: time.Minute})
	other := s.provider(sim.Config{}, sim.Block{Name: "other"})
	s.StartRelay()
	hotel.Place(outbox.Request{Key: "head", OrderingKey: "a"}, sim.DropAfter)
	hotel.Place(outbox.Request{Key: "withdrawn", OrderingKey: "a"})
	hotel.Place(outbox.Request{Key: "expires", OrderingKey: "a", Deadline: time.Now().Add(time.Second)})
	hotel.Place(outbox.Request{Key: "follower", OrderingKey: "a"})
	hotel.AwaitReview("head", "unresolved")
	hotel.Cancel("withdrawn")
	hotel.Place(outbox.Request{Key: "another-key", OrderingKey: "b"})
	other.Place(outbox.Request{Key: "another-provider", OrderingKey: "a"})

	s.AwaitSQL("SELECT array_agg(key ORDER BY id) = '{head,follower}' FROM outbox.reservations WHERE open")
	require.Equal(t, "head", relaytest.Value[string](s.World, "SELECT blocked_by FROM outbox.reservations WHERE key = 'follower'"))
	require.Equal(t, 2, hotel.Stats().Calls)

	require.NoError(t, hotel.Resolve("head", "confirmed", hotel.Held("head")[0].Ref))
	s.AwaitSettled()
	require.Equal(t, "CONFIRMED", s.order("follower"))
	require.Equal(t, 3, hotel.Stats().Calls)
}
