package simulator_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// client opens a connection for each call, so that net/http never repeats one that was dropped.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// send returns the answer's status and body, or 0 if there was none.
func send(t *testing.T, method, url, idempotencyKey, payload string) (int, string) {
	request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(payload))
	request.Header.Set("Idempotency-Key", idempotencyKey)
	response, err := client.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	return response.StatusCode, string(body)
}

func create(t *testing.T, sim *simulator.Simulator, key, payload string) int {
	status, _ := send(t, http.MethodPost, sim.URL+"/reservations?reference="+key, "once-"+key, payload)
	return status
}

func lookup(t *testing.T, sim *simulator.Simulator, key string) string {
	_, body := send(t, http.MethodGet, sim.URL+"/reservations?reference="+key, "", "")
	return body
}

func TestEachFaultHasItsAnswerAndItsEffect(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{Delay: time.Millisecond})
	for fault, want := range map[simulator.Fault]struct{ status, bookings, repeated int }{
		simulator.LateAnswer: {201, 1, 201}, simulator.LateEffect: {201, 1, 201},
		simulator.DropBefore: {0, 0, 201}, simulator.DropAfter: {0, 1, 201},
		simulator.ErrorBefore: {500, 0, 201}, simulator.ErrorAfter: {500, 1, 201},
		simulator.RateLimited: {429, 0, 201}, simulator.Unavailable: {503, 0, 201},
		simulator.CachedError: {500, 1, 500}, simulator.SoldOut: {422, 0, 422},
		"misspelt": {400, 0, 400},
	} {
		key, payload := string(fault), `{"simulate": {"create": ["`+string(fault)+`"]}}`
		assert.Equal(t, want.status, create(t, sim, key, payload), fault)
		assert.Len(t, sim.Bookings(key), want.bookings, fault)
		assert.Equal(t, want.repeated, create(t, sim, key, payload), fault)
		assert.Len(t, sim.Calls(key, simulator.Create), 2, fault)
	}
}

func TestARepeatedKeyIsTreatedAsTheModeSays(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		config           simulator.Config
		payload          string
		status, bookings int
	}{
		"replay":          {simulator.Config{}, "{}", 201, 1},
		"another payload": {simulator.Config{}, "[]", 422, 1},
		"reject":          {simulator.Config{Mode: simulator.Reject}, "{}", 409, 1},
		"none":            {simulator.Config{Mode: simulator.None}, "{}", 201, 2},
		"expired":         {simulator.Config{KeyTTL: time.Nanosecond}, "{}", 201, 2},
	} {
		sim := simulator.New(t, test.config)
		require.Equal(t, 201, create(t, sim, "a", "{}"), name)
		assert.Equal(t, test.status, create(t, sim, "a", test.payload), name)
		assert.Len(t, sim.Held("a"), test.bookings, name)
	}
}

func TestALookupLagsBehindTheLedger(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{LookupLag: time.Hour})
	create(t, sim, "a", "{}")
	assert.JSONEq(t, `{"items": []}`, lookup(t, sim, "a"))
	sim.Configure(func(c *simulator.Config) { c.LookupLag = 0 })
	assert.JSONEq(t, `{"items": [{"id": "res_1", "reference": "a", "state": "booked"}]}`, lookup(t, sim, "a"))
}

func TestAnAcceptedCreateEndsLater(t *testing.T) {
	t.Parallel()
	for fault, state := range map[simulator.Fault]string{simulator.Accepted: "booked", simulator.AcceptedSoldOut: "rejected"} {
		sim := simulator.New(t, simulator.Config{Delay: time.Millisecond, Hook: simulator.Script{simulator.Create: {fault}}.Hook()})
		require.Equal(t, 202, create(t, sim, "a", "{}"))
		require.Eventually(t, func() bool { return strings.Contains(lookup(t, sim, "a"), state) }, time.Minute, time.Millisecond)
	}
}

func TestARefusedCancelIsReplayedUntilItsKeyChanges(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{})
	create(t, sim, "a", `{"simulate": {"cancel": ["refuse_cancel"]}}`)
	for _, step := range []struct {
		key          string
		status, held int
	}{{"first", 409, 1}, {"first", 409, 1}, {"second", 204, 0}, {"first", 204, 0}} {
		status, _ := send(t, http.MethodDelete, sim.URL+"/reservations/res_1", step.key, "")
		require.Equal(t, step.status, status)
		require.Len(t, sim.Held("a"), step.held)
	}
}

func TestAHeldCallWaitsForRelease(t *testing.T) {
	t.Parallel()
	for fault, early := range map[simulator.Fault]int{simulator.HoldBefore: 0, simulator.HoldAfter: 1} {
		sim := simulator.New(t, simulator.Config{Hook: simulator.Script{simulator.Create: {fault}}.Hook()})
		status := make(chan int)
		go func() { status <- create(t, sim, "a", "{}") }()
		require.Eventually(t, func() bool { return sim.Stats().Waiting == 1 }, time.Minute, time.Millisecond)
		require.Len(t, sim.Bookings("a"), early)
		sim.Release()
		require.Equal(t, 201, <-status)
		require.Equal(t, simulator.Stats{Bookings: 1, Calls: 1, MaxInFlight: 1, FirstCallAt: sim.Calls("a")[0].At}, sim.Stats())
	}
}

func TestNothingIsBookedWithoutTheTokenOrDuringAnOutage(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{Token: "secret"})
	assert.Equal(t, 401, create(t, sim, "a", "{}"))
	sim.Configure(func(c *simulator.Config) { c.Token = "" })
	sim.SetOutage(true)
	assert.Equal(t, 503, create(t, sim, "a", "{}"))
	assert.Empty(t, sim.Bookings("a"))
}

func TestASeedChoosesTheSameFaultsInAnyOrder(t *testing.T) {
	t.Parallel()
	const keys = 200
	config := simulator.Config{Seed: 7, Rates: simulator.Rates{simulator.Create: {simulator.ErrorBefore: 0.25}}}
	forward, backward := simulator.New(t, config), simulator.New(t, config)
	for i := range keys {
		create(t, forward, strconv.Itoa(i), "{}")
		create(t, backward, strconv.Itoa(keys-1-i), "{}")
	}
	for i := range keys {
		require.Len(t, backward.Held(strconv.Itoa(i)), len(forward.Held(strconv.Itoa(i))))
	}
	assert.InDelta(t, keys*0.75, forward.Stats().Bookings, keys*0.1)
}

func TestTheLedgerIsServedOverHTTP(t *testing.T) {
	t.Parallel()
	sim := simulator.New(t, simulator.Config{})
	send(t, http.MethodPost, sim.URL+"/reservations", "k", `{"reference": "a"}`)
	create(t, sim, "b", "{}")
	for query, bookings := range map[string]int{"": 2, "?reference=a": 1} {
		_, body := send(t, http.MethodGet, sim.URL+"/ledger"+query, "", "")
		var ledger simulator.Ledger
		require.NoError(t, json.Unmarshal([]byte(body), &ledger))
		require.Len(t, ledger.Bookings, bookings)
		assert.Equal(t, "a", ledger.Bookings[0].Key)
		assert.Equal(t, "k", ledger.Calls[0].IdempotencyKey)
	}
}
