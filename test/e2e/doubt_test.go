package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestAnAnswerThatComesTooLateEndsInOneBooking(t *testing.T) {
	t.Parallel()
	const patience = 150 * time.Millisecond
	s, ctx := newShop(t), t.Context()
	late := sim.Config{Delay: 600 * time.Millisecond, Hook: sim.Script{sim.Create: {sim.LateAnswer}}.Hook()}

	naive := sim.New(t, late)
	tries := 0 // on a loaded machine the time can run out before a call has left
	s.Await("the naive way has left a booking with no order", func() bool {
		tries++
		require.ErrorIs(t, pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
			return placeNaively(ctx, tx, naive, fmt.Sprint("naive-", tries), patience)
		}), context.DeadlineExceeded)
		return naive.Stats().Bookings > 0
	})
	orphan := naive.Ledger().Bookings[0].Key
	require.NoError(t, placeNaively(ctx, s.Begin(), naive, orphan, time.Minute))
	require.Len(t, naive.Held(orphan), 2, "and trying again books twice")

	hotel := s.provider(late, sim.Block{Timeout: patience})
	s.StartRelay()
	hotel.Order("o-1")
	confirmed := hotel.AwaitStatus("o-1", outbox.Confirmed)
	require.Contains(t, hotel.History("o-1"), "create unknown")
	require.Equal(t, 3, confirmed.Version, "PENDING, UNKNOWN, CONFIRMED")
	require.Greater(t, len(hotel.Calls("o-1")), 1)
	for _, call := range hotel.Calls("o-1") {
		require.Equal(t, confirmed.IdempotencyKey, call.IdempotencyKey)
	}
	require.Len(t, hotel.Bookings("o-1"), 1)
}

func TestEachCallArrivesAfterItsClaimHasCommitted(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Hook: func(call sim.Request) sim.Fault {
		var claim string
		err := s.DB.QueryRow(context.Background(), "SELECT call_in_flight FROM outbox.reservations WHERE key = $1", call.Key).Scan(&claim)
		assert.NoError(t, err)
		assert.EqualValues(t, call.Operation, claim)
		return sim.NoFault
	}}, sim.Block{Lookup: true, Cancel: true, Timeout: time.Minute})
	s.StartRelay()
	hotel.Order("o-1", sim.DropAfter)
	s.AwaitSettled()
	hotel.Cancel("o-1")
	s.AwaitSettled()
	require.Equal(t, []sim.Operation{sim.Create, sim.Lookup, sim.Cancel}, operations(hotel.Calls("o-1")))
}

func TestOnlyACallThatGotNoConnectionCountsAsNotSent(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{})
	hotel.Settings.BaseURL = strings.Replace(hotel.URL, "http:", "https:", 1) // so that no handshake succeeds
	replica := s.StartRelay()
	hotel.Order("unconnected")
	s.awaitHistory("unconnected", "create", "not_sent")
	replica.Stop()
	require.Equal(t, outbox.Pending, hotel.Get("unconnected").Status)

	hotel.Settings.BaseURL = ""
	s.StartRelay()
	hotel.Order("dropped", sim.DropBefore)
	hotel.AwaitStatus("unconnected", outbox.Confirmed)
	require.Equal(t, outbox.Unknown, hotel.AwaitReview("dropped", "unresolved").Status)
	require.Equal(t, 2, hotel.Stats().Calls)
}

func TestALaterRefusalDoesNotClearAnEarlierDoubt(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	replays := s.provider(sim.Config{}, sim.Block{Name: "replays"})
	soldOutAfter := func(first sim.Fault) sim.Config {
		return sim.Config{Mode: sim.Reject, Hook: func(call sim.Request) sim.Fault {
			if call.Operation == sim.Create && call.Attempt == 1 {
				return first
			}
			return sim.SoldOut
		}}
	}
	slow := s.provider(soldOutAfter(sim.HoldBefore), sim.Block{Name: "slow", Lookup: true, Timeout: timeout, MaxLag: time.Hour})
	quick := s.provider(soldOutAfter(sim.DropBefore), sim.Block{Name: "quick", Lookup: true, Timeout: timeout, MaxLag: maxLag})
	blind := s.provider(sim.Config{Mode: sim.Reject}, sim.Block{Name: "blind"})
	s.StartRelay()
	replays.Order("throttled", sim.DropAfter, sim.RateLimited, sim.Unavailable)
	replays.Order("refusal-replayed", sim.DropBefore, sim.SoldOut)
	slow.Order("lands-late")
	quick.Order("proved-absent")
	blind.Order("duplicate", sim.DropAfter)

	require.Equal(t, 3, replays.AwaitStatus("throttled", outbox.Confirmed).Version, "it never went back to PENDING")
	replays.AwaitStatus("refusal-replayed", outbox.Rejected)

	s.awaitHistory("lands-late", "create", "rejected")
	require.Equal(t, outbox.Unknown, slow.Get("lands-late").Status)
	slow.Release()
	slow.AwaitStatus("lands-late", outbox.Confirmed)

	quick.AwaitStatus("proved-absent", outbox.Rejected)
	s.requireAbsenceWasProved("proved-absent")

	require.Equal(t, outbox.Unknown, blind.AwaitReview("duplicate", "duplicate").Status)
	require.Len(t, blind.Calls("duplicate"), 2)
}

func TestWithoutDeduplicationALookupSettlesALostAnswer(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None, LookupLag: maxLag}, sim.Block{Lookup: true, Timeout: timeout, MaxLag: maxLag})
	s.StartRelay()
	hotel.Order("booked", sim.DropAfter)
	hotel.Order("booked-with-500", sim.ErrorAfter)
	hotel.Order("accepted", sim.Accepted)
	hotel.Order("accepted-then-refused", sim.AcceptedSoldOut)
	hotel.Order("not-booked", sim.DropBefore)
	s.AwaitSettled()

	for key, status := range map[string]string{
		"booked": "CONFIRMED", "booked-with-500": "CONFIRMED", "accepted": "CONFIRMED", "accepted-then-refused": "REJECTED",
	} {
		require.Equal(t, status, s.order(key), key)
		require.Len(t, hotel.Calls(key, sim.Create), 1, "%s: what a lagging lookup misses is not absent", key)
	}
	require.Equal(t, "CONFIRMED", s.order("not-booked"))
	s.requireAbsenceWasProved("not-booked")
}

// requireAbsenceWasProved checks that a lookup found nothing once the first lost create was quiet.
func (s shop) requireAbsenceWasProved(key string) {
	s.t.Helper()
	require.GreaterOrEqual(s.t, relaytest.Value[time.Duration](s.World, `
		SELECT max(at) FILTER (WHERE outcome = 'absent') - min(at) FILTER (WHERE outcome = 'unknown')
		FROM outbox.history WHERE key = $1`, key), timeout+maxLag)
}

func TestTheLadderLooksUpThenRepeatsThenAsksAPerson(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	lagging := s.provider(sim.Config{Mode: sim.None}, sim.Block{
		Name: "lagging", Lookup: true, Timeout: timeout, Extra: "retry: {initial: 20ms, max: 300ms, review_after: 5s}",
	})
	s.StartRelay()
	hotel.Order("found", sim.DropAfter)
	hotel.Order("repeated", sim.DropBefore)
	lagging.Order("overdue", sim.HoldBefore)

	hotel.AwaitStatus("found", outbox.Confirmed)
	require.Equal(t, []string{"create unknown", "lookup confirmed"}, hotel.History("found"))
	hotel.AwaitStatus("repeated", outbox.Confirmed)
	require.Equal(t, []string{"create unknown", "lookup absent", "create confirmed"}, hotel.History("repeated"))

	// With max_lag unknown no absence counts. Lookups go on in review, and one of them ends it.
	require.Equal(t, outbox.Unknown, lagging.AwaitReview("overdue", "overdue").Status)
	lagging.Release()
	require.Empty(t, lagging.AwaitStatus("overdue", outbox.Confirmed).ReviewReason)
	require.Len(t, lagging.Calls("overdue", sim.Create), 1)
}

// downAfterOneLostAnswer books each first create, loses its answer, and serves nothing else until up.
func downAfterOneLostAnswer(up *atomic.Bool) func(sim.Request) sim.Fault {
	return func(call sim.Request) sim.Fault {
		switch {
		case call.Operation == sim.Create && call.Attempt == 1:
			return sim.DropAfter
		case up.Load():
			return sim.NoFault
		}
		return sim.Unavailable
	}
}

func TestARelayThatWasDownPastTheWindowDoesNotResendBlindly(t *testing.T) {
	t.Parallel()
	const window = 6 * time.Second
	s := newShop(t)
	var up atomic.Bool
	forgetful := sim.Config{KeyTTL: window, Hook: downAfterOneLostAnswer(&up)}
	blind := s.provider(forgetful, sim.Block{Name: "blind", Timeout: timeout, MaxLag: maxLag})
	sighted := s.provider(forgetful, sim.Block{Name: "sighted", Timeout: timeout, MaxLag: maxLag, Lookup: true})
	replica := s.StartRelay()
	blind.Order("o-1")
	sighted.Order("o-2")
	blind.AwaitStatus("o-1", outbox.Unknown)
	sighted.AwaitStatus("o-2", outbox.Unknown)
	replica.Stop()

	time.Sleep(window)
	up.Store(true)
	creates := func() int { return len(blind.Calls("o-1", sim.Create)) + len(sighted.Calls("o-2", sim.Create)) }
	before := creates()
	s.StartRelay()
	require.Equal(t, outbox.Unknown, blind.AwaitReview("o-1", "window_passed").Status)
	sighted.AwaitStatus("o-2", outbox.Confirmed)
	require.Equal(t, before, creates())
}

func TestACreateInDoubtIsNotRepeatedAsAnotherRequest(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	var up atomic.Bool
	hotel := s.provider(sim.Config{Hook: downAfterOneLostAnswer(&up)}, sim.Block{})
	replica := s.StartRelay()
	hotel.Order("o-1")
	hotel.AwaitStatus("o-1", outbox.Unknown)
	replica.Stop()
	up.Store(true)
	calls := hotel.Stats().Calls

	_, hotel.Settings.BaseURL = faultproxy.ForURL(t, hotel.URL)
	replica = s.StartRelay()
	hotel.AwaitReview("o-1", "request_changed")
	require.Equal(t, calls, hotel.Stats().Calls)
	replica.Stop()

	hotel.Settings.BaseURL = ""
	s.StartRelay()
	require.NoError(t, hotel.Resolve("o-1", "resume", ""))
	hotel.AwaitStatus("o-1", outbox.Confirmed)
}

func TestAPollThatFindsTheSameResultChangesNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.AddProvider(sim.Config{Delay: time.Hour}, sim.Block{})
	hotel.Entry = "base_url: " + hotel.URL + `
idempotency: {mode: none}
retry: {initial: 10ms, max: 10ms}
create: {path: /reservations, query: {reference: "${key}"}, ref: body.id, rules: [{when: status == 202, then: in_progress}]}
lookup: {path: "/reservations/${ref}", result: {state: body.state, id: body.id}, rules: [{when: status == 200, then: in_progress}]}`
	hotel.Order("o-1", sim.Accepted)
	s.StartRelay()
	s.AwaitSQL("SELECT count(*) >= 4 FROM outbox.history WHERE operation = 'lookup' AND outcome = 'in_progress'")
	require.Equal(t, 1, s.Count("SELECT count(*) FROM outbox.reservations WHERE result ->> 'state' = 'pending' AND version = 3"),
		"enqueued, accepted, and the first result")
}

func TestAPayloadTooLargeToWaitInMemoryArrivesWhole(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	payload := `{"notes": "` + strings.Repeat("x", 500_000) + `"}`
	hotel := s.provider(sim.Config{Hook: func(call sim.Request) sim.Fault {
		assert.Len(t, call.Payload, len(payload))
		return sim.NoFault
	}}, sim.Block{})
	hotel.Place(outbox.Request{Key: "o-1", Payload: payload})
	s.StartRelay()
	hotel.AwaitStatus("o-1", outbox.Confirmed)
}
