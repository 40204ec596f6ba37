package e2e

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestNoCreateStartsBeforeRunAtOrAfterTheDeadline(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	down := s.provider(sim.Config{Outage: true}, sim.Block{Name: "down", Timeout: time.Minute})
	s.StartRelay()
	now := time.Now()
	soon, tomorrow := now.Add(3*time.Second), now.Add(24*time.Hour)
	hotel.Place(outbox.Request{Key: "soon", RunAt: soon})
	hotel.Place(outbox.Request{Key: "tomorrow", RunAt: tomorrow})
	hotel.Place(outbox.Request{Key: "in-time", Deadline: tomorrow})
	hotel.Place(outbox.Request{Key: "past", Deadline: now.Add(-time.Hour)})
	hotel.Place(outbox.Request{Key: "never-due", RunAt: tomorrow, Deadline: soon})
	down.Place(outbox.Request{Key: "outage", Deadline: soon})
	s.AwaitSQL("SELECT array_agg(key) = '{tomorrow}' FROM outbox.reservations WHERE open")

	require.False(t, s.at("last_attempt_at", "soon").Before(soon))
	for _, expired := range []outbox.Reservation{hotel.Get("past"), hotel.Get("never-due"), down.Get("outage")} {
		require.Equal(t, outbox.Cancelled, expired.Status, expired.Key)
		require.Equal(t, "expired", expired.Reason, expired.Key)
	}
	require.Zero(t, s.Count("SELECT count(*) FROM outbox.reservations WHERE last_attempt_at > deadline"))

	hotel.Cancel("tomorrow")
	s.AwaitSettled()
	require.Equal(t, 2, hotel.Stats().Calls)
	s.RequireOrdersAgree()
}

func TestWhatExistsAfterItsDeadlineIsKeptOrCancelledAsConfigured(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	keeps := s.provider(holdsCreates, sim.Block{Name: "keeps", Cancel: true, Timeout: time.Minute})
	cancels := s.provider(holdsCreates, sim.Block{Name: "cancels", Cancel: true, Timeout: time.Minute, Extra: "on_deadline: cancel"})
	s.StartRelay()
	deadline := time.Now().Add(10 * time.Second)
	keeps.Place(outbox.Request{Key: "kept", Deadline: deadline})
	cancels.Place(outbox.Request{Key: "undone", Deadline: deadline})
	keeps.AwaitHeldCalls(1)
	cancels.AwaitHeldCalls(1)
	s.AwaitSQL("SELECT now() > $1::timestamptz + interval '1 second'", deadline)
	keeps.Release()
	cancels.Release()
	s.AwaitSettled()

	require.Equal(t, "CONFIRMED", s.order("kept"))
	require.Equal(t, "CANCELLED", s.order("undone"))
	require.Equal(t, "expired", cancels.Get("undone").Reason)
}

func TestABacklogGoesOutByPriority(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel("concurrency: 1", "write_back: SELECT FROM changes")
	s.Exec(`SELECT outbox.enqueue('hotel', p || '-' || i, '{}', priority => p)
		FROM generate_series(1, 10) i, generate_series(4, 1, -1) p`)
	s.StartRelay()
	s.AwaitSettled()

	var priorities []byte
	for _, call := range hotel.Ledger().Calls {
		priorities = append(priorities, call.Key[0])
	}
	require.Len(t, priorities, 40)
	// Two jobs are in hand at once, so each priority may overlap the next.
	require.Equal(t, strings.Repeat("1", 9), string(priorities[:9]))
	require.Less(t, bytes.LastIndexByte(priorities, '1'), slices.Index(priorities, '3'), "%s", priorities)
	require.Less(t, bytes.LastIndexByte(priorities, '2'), slices.Index(priorities, '4'), "%s", priorities)
}

func TestAPausedProviderGetsNoCallUntilItIsResumed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel, other := s.hotel(), s.provider(sim.Config{}, sim.Block{Name: "other"})
	s.StartRelay()
	hotel.Order("booked")
	hotel.Order("in-flight", sim.HoldAfter)
	hotel.AwaitStatus("booked", outbox.Confirmed)
	hotel.AwaitHeldCalls(1)
	s.Exec("SELECT outbox.pause('hotel')")
	s.awaitHeartbeats()
	s.StartRelay() // a replica that starts during the pause obeys it too

	hotel.OrderMany("waiting", 20)
	hotel.Cancel("booked")
	hotel.Cancel("waiting-1")
	hotel.Release()
	other.Order("elsewhere")
	hotel.AwaitStatus("in-flight", outbox.Confirmed)
	hotel.AwaitStatus("waiting-1", outbox.Cancelled)
	other.AwaitStatus("elsewhere", outbox.Confirmed)
	s.awaitHeartbeats()
	require.Equal(t, 2, hotel.Stats().Calls)
	require.Contains(t, hotel.Get("waiting-2").NextStep, "resumed")

	s.Exec("SELECT outbox.resume('hotel')")
	s.AwaitSettled()
	require.Equal(t, 2+19+1, hotel.Stats().Calls)
	s.RequireOrdersAgree()
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	target, err := url.Parse(hotel.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.StatusCode >= http.StatusBadRequest {
			response.Header.Set("Retry-After", "3")
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	hotel.Settings.BaseURL = front.URL
	s.StartRelay()

	faults := []sim.Fault{sim.RateLimited, sim.Unavailable, sim.ErrorBefore}
	for _, fault := range faults {
		hotel.Order(string(fault), fault)
	}
	s.AwaitSettled()
	for _, fault := range faults {
		calls := hotel.Calls(string(fault))
		require.GreaterOrEqual(t, calls[1].At.Sub(calls[0].At), 2*time.Second, "%s: its backoff alone is 20 ms", fault)
		require.Len(t, hotel.Held(string(fault)), 1)
	}
}
