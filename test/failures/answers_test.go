package failures

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestAnAnswerHoldsTextThatPostgresRefuses(t *testing.T) {
	t.Parallel()
	texts := map[string]string{
		"nul": `a\u0000b`, "invalid": "a\xff\xfeb", "surrogate": `a\ud800b`,
		// One of these has any limit on size inside a character.
		"cut0": strings.Repeat("€", 1000), "cut1": "x" + strings.Repeat("€", 1000), "cut2": "xx" + strings.Repeat("€", 1000),
	}
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
	hotel.Entry = entry(serve(t, func(w http.ResponseWriter, r *http.Request) {
		place, name, _ := strings.Cut(r.URL.Path[1:], "-")
		switch text := texts[name]; place {
		case "reason":
			answer(w, http.StatusUnprocessableEntity, `{"note": "`+text+`"}`)
		case "ref":
			answer(w, http.StatusCreated, `{"id": "`+text+`"}`)
		default:
			answer(w, http.StatusCreated, `{"id": "r", "note": "`+text+`"}`)
		}
	}), `create:
  path: /${key}
  ref: body.id
  result: {note: body.note}
  rules: [{when: status == 201, then: confirmed}, {when: status == 422, then: rejected, reason: body.note}]`)
	for name := range texts {
		hotel.Order("result-" + name)
		hotel.Order("reason-" + name)
		hotel.Order("ref-" + name)
	}
	hotel.OrderMany("good", 50)
	w.StartRelay()

	for name := range texts {
		assert.Contains(t, string(hotel.AwaitStatus("result-"+name, outbox.Confirmed).Result), "note")
		assert.NotEmpty(t, hotel.AwaitStatus("reason-"+name, outbox.Rejected).Reason)
		// A ref that had been repaired would name another booking.
		assert.Empty(t, hotel.AwaitReview("ref-"+name, "provider_answer").ProviderRef)
	}
	w.AwaitSQL("SELECT count(*) = 50 FROM orders WHERE id LIKE 'good%' AND status = 'CONFIRMED'")
}

func TestEveryDigitOfALongIDSurvivesTheDatabase(t *testing.T) {
	t.Parallel()
	const id = "3889108265204450030"
	requests := make(chan string, 100)
	w := relaytest.New(t)
	hotel := w.AddProvider(simulator.Config{}, simulator.Block{})
	hotel.Entry = entry(serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- strings.ReplaceAll(r.RequestURI+string(body), " ", "")
		answer(w, http.StatusCreated, `{"id": `+id+`}`)
	}), `create: {path: /reservations, result: {folio: body.id}, `+confirmsOn201+`}
cancel:
  method: DELETE
  path: /reservations/${ref}/${result.folio}/${payload.guest}
  rules: [{when: status == 201, then: cancelled}]`)
	w.StartRelay()

	hotel.Place(outbox.Request{Key: "o-1", Payload: json.RawMessage(`{"guest": ` + id + `}`)})
	booked := hotel.AwaitStatus("o-1", outbox.Confirmed)
	assert.Equal(t, id, booked.ProviderRef)
	assert.Contains(t, string(booked.Result), id)
	hotel.Cancel("o-1")
	hotel.AwaitStatus("o-1", outbox.Cancelled)
	assert.Equal(t, `/reservations{"guest":`+id+`}`, <-requests)
	assert.Equal(t, "/reservations"+strings.Repeat("/"+id, 3), <-requests)
}

func TestTheProviderReplaysACached500(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	withLookup := w.AddProvider(simulator.Config{}, simulator.Block{Lookup: true})
	without := w.AddProvider(simulator.Config{}, simulator.Block{Name: "blind", Extra: "retry: {initial: 20ms, max: 100ms, review_after: 5s}"})
	w.StartRelay()
	withLookup.Order("found", simulator.CachedError)
	without.Order("stuck", simulator.CachedError)

	withLookup.AwaitStatus("found", outbox.Confirmed)
	withLookup.RequireLedgerAgrees()

	stuck := without.AwaitReview("stuck", "overdue")
	assert.Equal(t, outbox.Unknown, stuck.Status)
	calls := without.Calls("stuck")
	require.Greater(t, len(calls), 1)
	for _, call := range calls {
		assert.Equal(t, stuck.IdempotencyKey, call.IdempotencyKey)
	}
	assert.Len(t, without.Bookings("stuck"), 1)
}
