package vendors_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

var vendors = []struct {
	name    string
	serve   func(*standIn)
	payload string
	quirks  []string // those that must have happened
	// The reasons for review where the vendor leaves the relay no way to know.
	createReview, cancelReview string
	noCancel, mutualTLS        bool
}{
	{name: "ietf", serve: ietf, payload: `{"room": "12"}`, quirks: []string{"in flight"}, noCancel: true},
	{name: "stripe", serve: stripe, payload: `{"amount": 2000, "currency": "eur", "shipping": {"name": "Ada"}}`, quirks: []string{"replayed 500"}},
	{name: "adyen", serve: adyen, payload: `{"merchantAccount": "Shop"}`, quirks: []string{"704", "transient"}, cancelReview: "provider_answer"},
	{name: "paypal", serve: paypal, payload: `{"intent": "CAPTURE"}`},
	{name: "square", serve: square, payload: `{"location_id": "L1"}`},
	{name: "toss", serve: toss, payload: `{"billingKey": "card-1", "charge": {"amount": 15000}}`, quirks: []string{"403"}},
	{name: "octo", serve: octo, payload: `{"productId": "p1", "contact": {"fullName": "Ada"}}`, quirks: []string{"internal error"}},
	{name: "expedia", serve: expedia, payload: `{"token": "T0", "customer_ip": "192.0.2.1", "itinerary": {"email": "ada+1@example.com"}}`, quirks: []string{"duplicate"}},
	{name: "duffel", serve: duffel, payload: `{"selected_offers": ["off_1"]}`, quirks: []string{"lag"}},
	{name: "hotelbeds", serve: hotelbeds, payload: `{"checkIn": "2030-01-01", "booking": {"rooms": []}}`, mutualTLS: true},
	{name: "amadeus", serve: amadeus, payload: `{"type": "flight-order"}`, createReview: "unresolved", cancelReview: "cancel_refused"},
}

// startMutualTLS writes the server's own key pair to dir, to serve as the client's too.
func startMutualTLS(t *testing.T, server *httptest.Server, dir string) {
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	for name, block := range map[string]*pem.Block{"client.crt": {Type: "CERTIFICATE", Bytes: server.Certificate().Raw}, "client.key": {Type: "PRIVATE KEY", Bytes: key}} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
}

func TestEachVendorBooksOnceAndCancelsThoughAnswersAreLost(t *testing.T) {
	t.Parallel()
	const key = "order-1"
	dir, standIns := t.TempDir(), map[string]*standIn{}
	var routes []relay.Route
	for _, v := range vendors {
		s, server := newStandIn(t)
		v.serve(s)
		if standIns[v.name] = s; v.mutualTLS {
			startMutualTLS(t, server, dir)
		} else {
			server.Start()
		}
		routes = append(routes, recipe(t, v.name, server.URL, dir))
	}
	db := startRelay(t, routes...)
	for _, v := range vendors {
		// This key is no UUID, and too long for most.
		_, err := outbox.Enqueue(t.Context(), db, outbox.Request{Provider: v.name, Key: key, Payload: v.payload, IdempotencyKey: strings.Repeat("k", 120)})
		require.NoError(t, err)
	}

	for _, v := range vendors {
		t.Run("book/"+v.name, func(t *testing.T) {
			if v.createReview != "" {
				await(t, db, v.name, key, outbox.Unknown, v.createReview)
				_, err := outbox.Resolve(t.Context(), db, v.name, key, outbox.Resolution{Verdict: outbox.VerdictConfirmed, Note: "seen at the vendor", ProviderRef: "B1"})
				require.NoError(t, err)
			}
			r := await(t, db, v.name, key, outbox.Confirmed, "")
			bookings, lost, quirks := standIns[v.name].ledger()
			require.Len(t, bookings, 1)
			assert.Equal(t, booking{r.ProviderRef, bookings[0].reference, booked}, bookings[0])
			assert.Positive(t, lost)
			assert.Equal(t, v.quirks, quirks)
			if !v.noCancel {
				_, err := outbox.Cancel(t.Context(), db, v.name, key, "changed plans")
				require.NoError(t, err)
			}
		})
	}
	for _, v := range vendors {
		if v.noCancel {
			continue
		}
		t.Run("cancel/"+v.name, func(t *testing.T) {
			status := outbox.Cancelled
			if v.cancelReview != "" {
				status = outbox.Cancelling
			}
			await(t, db, v.name, key, status, v.cancelReview)
			bookings, _, _ := standIns[v.name].ledger()
			require.Len(t, bookings, 1)
			assert.Equal(t, cancelled, bookings[0].state)
		})
	}
}

func TestLost202IsRepeatedAndThenPolledByItsRef(t *testing.T) {
	t.Parallel()
	s, server := newStandIn(t)
	s.handle("POST /orders", func(r request) reply {
		return s.once(r.Header.Get("Idempotency-Key"), func() reply { return answer(202, object{"id": s.book("", booked)}) })
	})
	s.handle("GET /orders/B1", func(request) reply { return answer(200, object{"issued": !s.firstTime("working")}) })
	server.Start()
	routes, err := config.Parse("relay.yaml", []byte(`
providers:
  rail:
    base_url: `+server.URL+`
    auth: {bearer: "${env.API_KEY}"}
    idempotency: {mode: replay, window: 24h}
    retry: {initial: 20ms}
    create: {path: /orders, ref: body.id, rules: [{when: status == 202, then: in_progress}]}
    lookup: {path: "/orders/${ref}", rules: [{when: body.issued, then: confirmed}, {when: status == 200, then: in_progress}]}`))
	require.NoError(t, err)
	db := startRelay(t, routes...)
	_, err = outbox.Enqueue(t.Context(), db, outbox.Request{Provider: "rail", Key: "o-1", Payload: `{}`})
	require.NoError(t, err)
	assert.Equal(t, "B1", await(t, db, "rail", "o-1", outbox.Confirmed, "").ProviderRef)
	bookings, lost, _ := s.ledger()
	assert.Len(t, bookings, 1)
	assert.Equal(t, 1, lost)
}
