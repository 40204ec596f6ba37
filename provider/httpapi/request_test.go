package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/outbox-relay/outbox-relay/provider"
)

func TestValuesAreEncodedForTheirPlace(t *testing.T) {
	t.Parallel()
	const payload = `{"id": 3889108265204450030, "price": 10.50, "huge": 123456789012345678901234567890, "name": "A & <B>/é", "none": null, "guests": [{"age": 7}]}`
	for name, c := range map[string]struct{ create, uri, body string }{
		"payload as it is": {`path: /r`, "/v1/r", payload},
		"path":             {`path: "/r/${payload.name}/${payload.id}"`, "/v1/r/A%20%26%20%3CB%3E%2F%C3%A9/3889108265204450030", payload},
		"query":            {`path: /r, query: {q: "name:${payload.name}", n: 007, no: "${payload.?missing}"}`, "/v1/r?q=name%3AA+%26+%3CB%3E%2F%C3%A9&n=007", payload},
		"json": {
			`path: /r, json: {id: "${payload.id}", text: "#${payload.id}", price: "${payload.price}", huge: "${payload.huge}", no: "${payload.?missing}", fixed: [1.10, "2", true, null]}`,
			"/v1/r", `{"id":3889108265204450030,"text":"#3889108265204450030","price":10.50,"huge":123456789012345678901234567890,"fixed":[1.10,"2",true,null]}`,
		},
		"json with a loop": {`path: /r, json: "${payload.guests.map(g, {'years': g.age + 1, 'of': subject})}"`, "/v1/r", `[{"of":"order-1","years":8}]`},
		"nested form": {
			`path: /r, form: {guests: "${payload.guests}", meta: {key: "${key}"}, none: "${payload.none}", price: "${payload.price}"}`,
			"/v1/r", "guests%5B0%5D%5Bage%5D=7&meta%5Bkey%5D=o-1&price=10.50",
		},
		"xml": {`path: /r, headers: {content-type: text/xml}, body: "<n>${payload.name}</n>$${x}"`, "/v1/r", "<n>A &amp; &lt;B&gt;/é</n>${x}"},
	} {
		s := serve(t, booked)
		send(t, newAPI(t, s.URL+"/v1/", replays+"create: {"+c.create+", "+confirms+"}"), provider.Create, order(payload))
		assert.Equal(t, c.uri, s.last().RequestURI, name)
		assert.Equal(t, c.body, s.last().body, name)
	}
}

func TestKeyGoesWhereTheProviderWantsIt(t *testing.T) {
	t.Parallel()
	const long = "order-2027-000000000000000001"
	for _, c := range []struct{ idempotency, create, key, header, want string }{
		{"", `path: /r`, "k", "Idempotency-Key", "k /r {}"},
		{"quoted: true", `path: /r`, `a"b`, "Idempotency-Key", `"a\"b" /r {}`},
		{"header: PayPal-Request-Id", `path: "/r/${idempotency_key}"`, "k", "PayPal-Request-Id", "k /r/k {}"},
		{"", `path: "/r/${idempotency_key}"`, "k", "Idempotency-Key", " /r/k {}"},
		{"", `path: /r, query: {k: "${idempotency_key}"}`, "k", "Idempotency-Key", " /r?k=k {}"},
		{"", `path: /r, json: {k: "${idempotency_key}"}`, "k", "Idempotency-Key", ` /r {"k":"k"}`},
		// Reservations in flight depend on these two never changing.
		{"format: uuid", `path: /r`, long, "Idempotency-Key", "83c0fd64-6a46-5d0d-867d-7b8292e5ca95 /r {}"},
		{"max_length: 28", `path: /r`, long, "Idempotency-Key", "bzuyehqaltlyed32l32agumlgkgu /r {}"},
	} {
		s, r := serve(t, booked), order(`{}`)
		r.IdempotencyKey = c.key
		send(t, newAPI(t, s.URL, fmt.Sprintf("idempotency: {mode: replay, window: 1h, %s}\ncreate: {%s, %s}", c.idempotency, c.create, confirms)), provider.Create, r)
		assert.Equal(t, c.want, s.last().Header.Get(c.header)+" "+s.last().RequestURI+" "+s.last().body)
	}
}

func TestCancelHasItsOwnKeyAndANewOneEachRound(t *testing.T) {
	t.Parallel()
	s := serve(t, reply(http.StatusNoContent, ""))
	api := newAPI(t, s.URL, hotel)
	keyOf := func(round int) string {
		r := order(`{}`)
		r.CancelRound = round
		assert.Equal(t, provider.Cancelled, send(t, api, provider.Cancel, r).Outcome)
		assert.Equal(t, r.CancelKey(), s.last().Header.Get("Idempotency-Key"))
		return r.CancelKey()
	}
	assert.NotEqual(t, keyOf(0), keyOf(1))
}

func TestPayloadCannotReplaceAFieldThatTheFileSets(t *testing.T) {
	t.Parallel()
	const payload = `{"a": 1, "KEY": "x", "key": "x", "key[]": "x", "meta": {"id": "x", "b": 2}, "meta[id]": "x"}`
	s := serve(t, booked)
	send(t, newAPI(t, s.URL, replays+`create: {path: /r, form: {"...": "${payload}", key: "${key}", "meta[id]": "${key}"}, `+confirms+"}"), provider.Create, order(payload))
	form, err := url.ParseQuery(s.last().body)
	require.NoError(t, err)
	assert.Equal(t, url.Values{"a": {"1"}, "key": {"o-1"}, "meta[b]": {"2"}, "meta[id]": {"o-1"}}, form)
}

func TestCallThatWouldMeanSomethingElseIsNotBuilt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ cancel, ref, payload, cause string }{
		{`path: "/r/${ref}"`, "", `{}`, "there is no ref"},
		{`path: /r, query: {id: "${ref}"}`, "", `{}`, "there is no ref"},
		{`path: /r, json: {id: "${result.id}"}`, "r", `{}`, "${result.id}: no such key"},
		{`path: "/r/${ref}"`, "..", `{}`, "another path"},
		{`path: "/r/${ref}"`, "a/../../admin", `{}`, "another path"},
		{`path: "/r/${payload.a}"`, "r", `{"a": ""}`, "another path"},
		{`path: "/r/${payload.a}"`, "r", `{"a": {}}`, "cannot be written as text"},
		{`path: "/r/${payload.a}"`, "r", `{"a": "` + strings.Repeat("x", 20_000) + `"}`, "the URL is longer"},
		{`path: /r, query: {id: "${payload.a}"}`, "r", `{"a": null}`, "id is null"},
		{`path: /r, headers: {X-A: "${payload.a}"}`, "r", `{"a": "x\r\nX-Admin: 1"}`, "line break"},
		{`path: "/r/${payload.a}"`, "r", strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested more than 128 deep"},
		{`path: /r, cases: [{when: payload.missing, path: /void}]`, "r", `{}`, "case 1"},
	} {
		r := order(c.payload)
		r.Ref = c.ref
		api := newAPI(t, "https://hotel.invalid", replays+"create: {path: /r, "+confirms+"}\ncancel: {"+c.cancel+", rules: [{when: 'true', then: cancelled}]}")
		_, err := api.Prepare(provider.Cancel, r)
		assert.ErrorContains(t, err, c.cause, c.cancel)
	}
	_, err := newAPI(t, "https://hotel.invalid", hotel).Prepare(provider.Create, provider.Reservation{IdempotencyKey: "k"})
	assert.ErrorContains(t, err, "the payload was erased")
}

func TestCancelDependsOnTheBookingsState(t *testing.T) {
	t.Parallel()
	s := serve(t, reply(http.StatusOK, ""))
	api := newAPI(t, s.URL, replays+"create: {path: /r, "+confirms+`}
cancel:
  path: /r/${ref}/void
  rules: [{when: status == 200, then: cancelled}]
  cases: [{when: result.captured, path: /refunds, json: {of: "${ref}", key: "${cancel_key}"}}]`)
	r := order(`{}`)
	for result, want := range map[string]string{`{"captured": false}`: "/r/r-1/void ", `{"captured": true}`: `/refunds {"of":"r-1","key":"` + r.CancelKey() + `"}`} {
		r.Result = json.RawMessage(result)
		assert.Equal(t, provider.Cancelled, send(t, api, provider.Cancel, r).Outcome)
		assert.Equal(t, want, s.last().RequestURI+" "+s.last().body)
	}
}

func TestFingerprintFollowsTheRequestButNotItsCredentials(t *testing.T) {
	t.Parallel()
	of := func(baseURL, settings, path, key, payload string) uint64 {
		r := order(payload)
		r.IdempotencyKey = key
		call, err := newAPI(t, baseURL, settings+replays+"create: {path: "+path+", "+confirms+"}").Prepare(provider.Create, r)
		require.NoError(t, err)
		return call.Fingerprint
	}
	const host = "https://hotel.invalid"
	same := of(host, "", "/r", "k", `{}`)
	assert.Equal(t, same, of(host, "auth: {bearer: new, query: {at: '${now}'}}\nheaders: {X-Signature: '${now}'}\n", "/r", "k", `{}`))
	assert.NotContains(t, []uint64{
		of("https://other.invalid", "", "/r", "k", `{}`), of(host, "", "/s", "k", `{}`), of(host, "", "/r", "l", `{}`),
		of(host, "", "/r", "k", `[]`), of(host, "", "/r, method: PUT", "k", `{}`), of(host, "", "/r, query: {a: b}", "k", `{}`),
	}, same)
}

func TestTraceIsPassedOn(t *testing.T) {
	t.Parallel()
	const enqueuers = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	s, r := serve(t, booked), order(`{}`)
	api := newAPI(t, s.URL, hotel)
	for stored, want := range map[string]string{"": "", "garbage\r\n": "", enqueuers: enqueuers} {
		r.Traceparent = stored
		assert.Equal(t, provider.Confirmed, send(t, api, provider.Create, r).Outcome)
		assert.Equal(t, want, s.last().Header.Get("Traceparent"))
	}
	r.Traceparent = enqueuers
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	sendBy(trace.ContextWithSpanContext(t.Context(), span), t, api, provider.Create, r, time.Now().Add(patience))
	assert.Equal(t, "00-01000000000000000000000000000000-0200000000000000-00", s.last().Header.Get("Traceparent"))
}

func FuzzKeyAndPayloadStayInTheirPlaces(f *testing.F) {
	for _, seed := range []string{
		"plain", "../admin", "..", "%2e%2e", "a/b", `a\b`, "a?b=c#d", "@other.invalid", "//other.invalid", "a;b", "x\r\nHost: other.invalid",
		`", "key": "x`, "&key=x", "${env.SECRET}", " ", "é\u2028", "%", "\x7f",
	} {
		f.Add(seed)
	}
	s := serve(f, booked)
	api := newAPI(f, s.URL, replays+`create: {path: "/a/${key}/b", query: {q: "${payload.text}"}, headers: {X-Text: "<${key}>"}, `+
		`json: {text: "${payload.text}", key: "${key}"}, `+confirms+"}")
	f.Fuzz(func(t *testing.T, text string) {
		payload, _ := json.Marshal(map[string]string{"text": text})
		r := order(string(payload))
		r.Key = text
		if _, err := api.Prepare(provider.Create, r); err != nil || !utf8.ValidString(text) {
			return
		}
		require.Equal(t, provider.Confirmed, send(t, api, provider.Create, r).Outcome)
		got := s.last()
		segments := strings.Split(got.URL.EscapedPath(), "/")
		require.Len(t, segments, 4)
		assert.Equal(t, "/a/"+text+"/b", got.URL.Path)
		assert.NotContains(t, strings.Split(got.URL.Path, "/"), "..")
		assert.Equal(t, s.Listener.Addr().String(), got.Host)
		assert.Equal(t, url.Values{"q": {text}}, got.URL.Query())
		assert.Equal(t, []string{"<" + text + ">"}, got.Header["X-Text"])
		assert.Len(t, got.Header, 7)
		var body map[string]string
		require.NoError(t, json.Unmarshal([]byte(got.body), &body))
		assert.Equal(t, map[string]string{"text": text, "key": text}, body)
	})
}
