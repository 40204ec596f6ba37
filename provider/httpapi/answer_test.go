package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/httpapi"
)

func TestAnswerProvesOnlyWhatARuleSays(t *testing.T) {
	t.Parallel()
	const noRule, noRef = ": no rule matches", "HTTP 201 Created: the answer has no ref"
	for _, c := range []struct {
		status int
		body   string
		want   provider.Answer
	}{
		{201, `{"id": "r", "note": {"a": [1.50]}, "card": "4242"}`, provider.Answer{Outcome: provider.Confirmed, Ref: "r", Result: `{"note":{"a":[1.50]}}`}},
		{201, "\uFEFF{\"id\": 7}\r\n", provider.Answer{Outcome: provider.Confirmed, Ref: "7"}},
		{201, `{}`, provider.Answer{Outcome: provider.Unknown, Detail: noRef}},
		{201, `{"id": null}`, provider.Answer{Outcome: provider.Unknown, Detail: noRef}},
		{201, `{"id": " "}`, provider.Answer{Outcome: provider.Unknown, Detail: noRef}},
		{201, `{"id": "r", "cut`, provider.Answer{Outcome: provider.Unknown, Detail: noRef}},
		{201, `<html>Log in</html>`, provider.Answer{Outcome: provider.Unknown, Detail: noRef}},
		{202, `{"id": "r"}`, provider.Answer{Outcome: provider.InProgress, Ref: "r", Detail: "HTTP 202 Accepted"}},
		{422, `{"id": "e", "code": "sold_out", "message": "No\nrooms"}`, provider.Answer{Outcome: provider.Rejected, Replayed: true, Detail: "No rooms"}},
		{422, `{"code": "sold_out"}`, provider.Answer{Outcome: provider.Rejected, Replayed: true, Detail: "HTTP 422 Unprocessable Entity"}},
		{422, `not JSON`, provider.Answer{Outcome: provider.Unknown, Detail: "HTTP 422 Unprocessable Entity" + noRule}},
		{404, ``, provider.Answer{Outcome: provider.Unknown, Detail: "HTTP 404 Not Found" + noRule}},
		{500, ``, provider.Answer{Outcome: provider.Unknown, Detail: "HTTP 500 Internal Server Error" + noRule}},
		{502, ``, provider.Answer{Outcome: provider.Unknown, NoRepeat: true, Detail: "HTTP 502 Bad Gateway"}},
		{401, ``, provider.Answer{Outcome: provider.NotProcessed, Detail: "HTTP 401 Unauthorized"}},
		{403, ``, provider.Answer{Outcome: provider.NotProcessed, Detail: "HTTP 403 Forbidden"}},
		{429, ``, provider.Answer{Outcome: provider.NotProcessed, Detail: "HTTP 429 Too Many Requests"}},
	} {
		c.want.HTTPStatus = c.status
		assert.Equal(t, c.want, answerTo(t, reply(c.status, c.body)), c.body)
	}
}

func TestAnswerThatIsNotJSONIsReadAsTextAndHeaders(t *testing.T) {
	t.Parallel()
	s := serve(t, reply(http.StatusOK, "<booking><id>B-7</id></booking>", "Location", "/bookings/7"))
	answer := create(t, newAPI(t, s.URL, replays+`
create:
  path: /r
  ref: regex.extract(text, "<id>(.+?)</id>")
  result: {place: headers.LOCATION}
  rules: [{when: text.contains("<booking>"), then: confirmed}]`))
	assert.Equal(t, provider.Answer{Outcome: provider.Confirmed, Ref: "B-7", Result: `{"place":"/bookings/7"}`, HTTPStatus: 200}, answer)
}

func TestEveryDigitOfAnIDSurvives(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"3889108265204450030", "18446744073709551615", "123456789012345678901234567890"} {
		s := serve(t, reply(http.StatusCreated, `{"id": `+id+`, "note": `+id+`}`))
		api, r := newAPI(t, s.URL, hotel), order(`{"guest": `+id+`}`)
		answer := send(t, api, provider.Create, r)
		assert.Contains(t, s.last().body, id)
		assert.Contains(t, answer.Result, `"note":`+id)
		r.Ref = answer.Ref
		send(t, api, provider.Cancel, r)
		assert.Equal(t, "/reservations/"+id, s.last().RequestURI)
	}
}

func TestTextThatPostgresRefusesIsRepairedButARefNever(t *testing.T) {
	t.Parallel()
	for note, want := range map[string]string{
		`"a\u0000b"`: "\"a\uFFFDb\"", "\"a\xffb\"": "\"a\uFFFDb\"", `"a\ud800b"`: "\"a\uFFFDb\"", `{"\u0000": 1}`: "{\"\uFFFD\":1}", `1e999999`: `"1e999999"`,
	} {
		answer := answerTo(t, reply(http.StatusCreated, `{"id": "r", "note": `+note+`}`))
		assert.Equal(t, provider.Confirmed, answer.Outcome)
		assert.JSONEq(t, `{"note":`+want+`}`, answer.Result)
	}
	for _, ref := range []string{`a\u0000b`, "a\xffb", strings.Repeat("x", httpapi.MaxRef+1)} {
		answer := answerTo(t, reply(http.StatusCreated, `{"id": "`+ref+`"}`))
		assert.Equal(t, provider.Review, answer.Outcome)
		assert.Empty(t, answer.Ref)
	}
	for padding := range 3 { // One of these has the limit inside a character.
		answer := answerTo(t, reply(422, `{"code": "sold_out", "message": "`+strings.Repeat("x", padding)+`\u0000`+strings.Repeat("€", 500)+`"}`))
		assert.True(t, strings.HasSuffix(answer.Detail, "€…"), answer.Detail)
	}
}

func TestRetryAfterIsBounded(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0.5": time.Second / 2, "9999999999": time.Hour, "1e999": time.Hour, "-1": 0, "NaN": 0, "soon": 0, "": 0,
		"Mon, 01 Jan 2001 00:02:00 GMT": 2 * time.Minute, "Sat, 01 Jan 2000 00:00:00 GMT": 0, "Fri, 31 Dec 9999 23:59:59 GMT": time.Hour,
	} {
		answer := answerTo(t, reply(http.StatusTooManyRequests, "", "Retry-After", value, "Date", "Mon, 01 Jan 2001 00:00:00 GMT"))
		assert.Equal(t, want, answer.RetryAfter, value)
	}
}

func TestAnswerThatIsCutOffProvesNothing(t *testing.T) {
	t.Parallel()
	answer := answerTo(t, reply(http.StatusCreated, `{"id": "r"}`, "Content-Length", "100"))
	assert.Equal(t, provider.Answer{Outcome: provider.Unknown, HTTPStatus: 201, Detail: "incomplete answer: the connection was closed"}, answer)
}

func TestSecondRequestCannotSayThatNothingHappened(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]provider.Outcome{201: provider.Confirmed, 429: provider.Unknown} {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/holds" {
				reply(http.StatusOK, `{"id": "h-1"}`)(w, r)
			} else {
				reply(status, `{"id": "r-1"}`)(w, r)
			}
		})
		api := newAPI(t, s.URL, replays+`create: {path: /holds, rules: [{when: status == 200, then: next}], next: {path: "/holds/${body.id}/confirm", `+confirms+"}}")
		assert.Equal(t, want, create(t, api).Outcome)
		assert.Equal(t, "/holds/h-1/confirm", s.last().RequestURI)
	}
}

func FuzzAnyAnswerCanBeStored(f *testing.F) {
	for _, seed := range []string{
		`{"id": "r", "note": "\u0000"}`, `{"id": 1e400, "note": [1e400, -0, {"a": "\ud800"}]}`, "\xff\x00", `[[[[`, `{"id": "r", "id": "s"}`,
		`{"code": "sold_out", "message": "\u0000\ud83d"}`, `{"id": "r", "note": "\\u0000"}`, `{"code": "sold_out", "message": ` + fmt.Sprintf("%q}", secret),
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	var handler atomic.Value
	s := serve(f, func(w http.ResponseWriter, r *http.Request) { handler.Load().(http.HandlerFunc)(w, r) })
	api := newAPI(f, s.URL, "auth: {bearer: '${env.SECRET}'}\n"+hotel)
	f.Fuzz(func(t *testing.T, body string, created bool) {
		handler.Store(reply(map[bool]int{true: 201, false: 422}[created], body))
		answer := create(t, api)
		require.NotContains(t, strings.ReplaceAll(answer.Result, `\\`, ""), `\u0000`)
		require.NotRegexp(t, `(?i)\\ud[89a-f]`, strings.ReplaceAll(answer.Result, `\\`, ""))
		require.NotContains(t, answer.Detail+answer.Ref, secret)
		require.False(t, answer.Outcome == provider.Confirmed && answer.Ref == "")
	})
}
