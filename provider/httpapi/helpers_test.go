package httpapi_test

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/httpapi"
)

// secret, the value of $SECRET, changes under each encoding.
const secret = `s3cr3t+/"<t0k3n>&x y`

const (
	patience = time.Minute
	replays  = "idempotency: {mode: replay, window: 24h}\n"
	confirms = "ref: body.id, rules: [{when: status == 201, then: confirmed}]"
	// hotel is an API with all three operations.
	hotel = replays + `
create:
  path: /reservations
  ref: body.id
  result: {note: body.note}
  rules:
    - {when: 'status in [200, 201]', then: confirmed}
    - {when: status == 202, then: in_progress}
    - {when: status == 422 && body.code == "sold_out", then: rejected, replayed: true, reason: body.message}
    - {when: status == 502, then: unknown, repeat: false}
lookup:
  path: /reservations
  query: {reference: "${key}"}
  ref: body.items[0].id
  rules:
    - {when: status == 200 && size(body.items) == 0, then: absent}
    - {when: status == 200, then: confirmed}
cancel:
  method: DELETE
  path: /reservations/${ref}
  rules: [{when: status == 204, then: cancelled}]
`
)

func TestMain(m *testing.M) {
	if err := os.Setenv("SECRET", secret); err != nil {
		panic(err)
	}
	m.Run()
}

func order(payload string) provider.Reservation {
	return provider.Reservation{Key: "o-1", Subject: "order-1", IdempotencyKey: "key-1", Ref: "r-1", Payload: json.RawMessage(payload)}
}

func newAPI(t testing.TB, baseURL, settings string) *httpapi.API {
	t.Helper()
	var config httpapi.Config
	require.NoError(t, yaml.UnmarshalWithOptions([]byte("base_url: "+baseURL+"\n"+settings), &config, yaml.Strict()))
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, httpapi.Duration(patience))
	api, err := httpapi.New(config, "")
	require.NoError(t, err)
	t.Cleanup(api.Close)
	return api
}

func send(t testing.TB, api *httpapi.API, op provider.Operation, r provider.Reservation) provider.Answer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return sendBy(ctx, t, api, op, r, time.Now().Add(patience))
}

// sendBy also checks that whatever the answer holds can be stored.
func sendBy(ctx context.Context, t testing.TB, api *httpapi.API, op provider.Operation, r provider.Reservation, by time.Time) provider.Answer {
	t.Helper()
	call, err := api.Prepare(op, r)
	require.NoError(t, err)
	answer := call.Send(ctx, by)
	for _, text := range []string{answer.Ref, answer.Detail, answer.Result} {
		require.True(t, utf8.ValidString(text) && !strings.Contains(text, "\x00"), "%q cannot be stored", text)
	}
	require.True(t, answer.Result == "" || json.Valid([]byte(answer.Result)), answer.Result)
	require.LessOrEqual(t, len(answer.Detail), httpapi.MaxDetail)
	return answer
}

func create(t testing.TB, api *httpapi.API) provider.Answer {
	t.Helper()
	return send(t, api, provider.Create, order(`{}`))
}

// received is a request as the server saw it.
type received struct {
	*http.Request
	body string
}

// server records each request before it lets a handler answer.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	received []received
}

func unstarted(t testing.TB, handler http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		s.mu.Lock()
		s.received = append(s.received, received{r.Clone(context.Background()), string(body)})
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func serve(t testing.TB, handler http.HandlerFunc) *server {
	s := unstarted(t, handler)
	s.Start()
	return s
}

func (s *server) requests() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.received
}

func (s *server) last() received {
	requests := s.requests()
	return requests[len(requests)-1]
}

// reply answers with a status, a body, and headers as names and values in turn.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var booked = reply(http.StatusCreated, `{"id": "r-1"}`)

// answerTo returns what the hotel's create makes of a handler's answer.
func answerTo(t testing.TB, handler http.HandlerFunc) provider.Answer {
	t.Helper()
	return create(t, newAPI(t, serve(t, handler).URL, hotel))
}
