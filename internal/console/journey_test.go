package console

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

// newRunning returns a console with no sign-in, beside a relay that works the provider "hotel".
func newRunning(t *testing.T, relayYAML string) fixture {
	t.Helper()
	database := pgtest.NewDatabase(t)
	f := fixture{t: t, owner: pgtest.NewPool(t, database)}
	require.NoError(t, schema.Migrate(t.Context(), f.owner, "hotel"))
	routes, err := config.Parse("relay.yaml", []byte(relayYAML))
	require.NoError(t, err)
	worker, err := relay.New(t.Context(), relay.Options{DatabaseURL: database, Routes: routes, Version: "test"})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-stopped)
		worker.Close()
	})
	f.Server, err = Listen("127.0.0.1:0", Config{DatabaseURL: database})
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f fixture) await(count int, condition string) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		var found int
		require.NoError(t, f.owner.QueryRow(f.t.Context(), "SELECT count(*) FROM outbox.reservations WHERE "+condition).Scan(&found))
		assert.Equal(t, count, found, condition)
	}, patience, 50*time.Millisecond)
}

func TestOnCallFindsAnOrderResolvesAReviewCancelsInBulkAndReachesRiverUI(t *testing.T) {
	t.Parallel()
	// With no idempotency and no lookup, only a person can settle a lost answer.
	hotel := simulator.New(t, simulator.Config{Mode: simulator.None})
	f := newRunning(t, hotel.RelayYAML(simulator.Block{Cancel: true, MaxLag: time.Hour, Extra: "retry: {initial: 10ms}"}))
	f.value(`SELECT outbox.enqueue('hotel', 'o-123', '{"room": "12", "simulate": {"create": ["rate_limited", "drop_after"]}}', subject => 'order-123')`)
	f.value(`SELECT max(outbox.enqueue('hotel', 'o-' || i, '{"room": "7"}')) FROM generate_series(1, 5) i`)
	f.await(5, "status = 'CONFIRMED'")
	f.await(1, "review_reason IS NOT NULL")

	b := newBrowser(t)
	b.open(f.URL)
	b.sees(".provider", "Running", "1 live replica", "CONFIRMED\n5", "In review 1")
	b.look("overview")

	b.follow(chromedp.KeyEvent("/\border-123\r")) // by keyboard alone; chromedp types the "/" even though it is handled
	b.sees("h1", "o-123")
	b.sees(".summary", "A call may have booked it", "A person must give a verdict")
	b.sees(".timeline", "Enqueued", "not processed", "HTTP 429", "unknown", "Sent to review")
	assert.True(t, b.holds(`document.querySelector("[value=resend]").disabled`), "the lost call may still take effect")
	b.look("reservation")

	b.press(`nav [href="/review"]`)
	b.expand(".case")
	b.click("[value=confirmed]")
	assert.False(t, b.holds(`document.querySelector(".verdict").checkValidity()`), "a verdict needs a note")
	ref := hotel.Held("o-123")[0].Ref
	b.fill("[name=ref]", ref)
	b.fill(".verdict [name=note]", "Seen in their portal")
	b.look("review")
	b.press(".verdict button")
	b.sees(".title", "CONFIRMED") // the page refreshes itself
	b.sees("main", ref, "Seen in their portal", "by console via")
	b.look("resolved")

	b.press(`nav [href="/reservations"]`)
	b.click(`[aria-label="Select o-1"]`)
	b.click(`[aria-label="Select o-2"]`)
	b.fill("[name=action]", "Cancel")
	b.look("list")
	b.press("[value=ticked]")
	b.sees("main", "Cancel 2 reservations", "This undoes 2 confirmed bookings")
	b.fill("[name=note]", "The guests called")
	b.look("preview")
	b.press(".danger")
	b.sees("#outcome", "2 of 2 recorded")
	b.look("result")
	f.await(2, "status = 'CANCELLED'")
	for key, held := range map[string]int{"o-1": 0, "o-2": 0, "o-3": 1, "o-123": 1} {
		assert.Len(t, hotel.Held(key), held, key)
		assert.Len(t, hotel.Bookings(key), 1, key)
	}

	b.open(f.URL)
	b.expand(".menu")
	b.fill(".menu input", "Their maintenance window")
	b.press(".menu button")
	b.sees(".provider", "Paused", "Their maintenance window")
	b.expand(".menu")
	b.look("paused")
	b.press(".menu button")
	b.sees(".provider", "Running")

	b.open(f.URL + "/search?q=" + ref)
	b.press("#job")
	b.sees("#root", "o-123", "reservation")
	b.photograph("river-job", "light")
	b.open(f.URL + "/search?q=o-3")
	b.press("#jobs")
	b.sees("#root", "first_hotel", `"o-3"`)
	assert.False(t, b.holds(`document.body.innerText.includes('"o-4"')`), "River UI lists only this key's jobs")
	b.photograph("river-jobs", "light")
}

func TestMarkupFromOutsideShowsAsText(t *testing.T) {
	t.Parallel()
	markup := func(where string) string {
		return fmt.Sprintf(`%s'"></textarea></title><b id=injected>&amp;/../?#`, where)
	}
	hotel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"id": markup("ref"), "answer": markup("result")}))
	}))
	t.Cleanup(hotel.Close)
	f := newRunning(t, `
providers:
  hotel:
    base_url: `+hotel.URL+`
    idempotency: {mode: none}
    create: {method: POST, path: /, ref: body.id, result: {answer: body.answer}, rules: [{when: status == 200, then: confirmed}]}`)
	f.value(`SELECT outbox.enqueue('hotel', $1, jsonb_build_object('guest', $2::text), subject => $3)`,
		markup("key"), markup("payload"), markup("subject"))
	f.await(1, "status = 'CONFIRMED'")
	require.NoError(t, f.ops.Pause(t.Context(), "hotel", markup("pause"), markup("actor")))

	b := newBrowser(t)
	b.open(f.URL)
	b.sees("main", markup("pause"), markup("actor"))
	b.look("markup-overview")
	require.NoError(t, f.ops.Resume(t.Context(), "hotel", "", ""))

	b.open(f.URL + "/reservations")
	b.sees("main", markup("key"), markup("subject"), markup("ref"))
	b.look("markup-list")
	b.press("td a")
	b.expand("#cancel")
	b.fill("#cancel [name=note]", markup("note"))
	b.press("#cancel button")
	b.sees("main", "no cancel operation", markup("key"), markup("ref"), markup("note"),
		`"payload'\"></textarea></title><b id=injected>`, `"result'\"></textarea></title><b id=injected>`)
	b.look("markup-reservation")
	b.press("#job")
	b.sees("#root", "<b id=injected>")
	assert.True(t, b.holds(`!document.querySelector("#injected")`))

	for name, path := range map[string]string{"review": "/review", "preview": "/bulk?action=resume&scope=all"} {
		b.open(f.URL + path)
		b.sees("main", markup("key"))
		b.look("markup-" + name)
	}
	b.open(f.URL + reservationURL("hotel", markup("missing")))
	b.sees("main", "<b id=injected>")
	b.look("markup-message")
}
