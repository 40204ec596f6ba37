package vendors_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

const (
	apiKey    = "sk_test_0123456789"
	apiSecret = "secret-0123456789"

	held, booked, cancelled = "held", "booked", "cancelled"
)

type object = map[string]any

type booking struct{ id, reference, state string }

// standIn is a vendor with a ledger. It loses the answer to every request that changes the ledger.
type standIn struct {
	t   *testing.T
	mux *http.ServeMux
	// authorized checks the credentials of each request but those for a token.
	authorized func(r *http.Request) bool

	mu       sync.Mutex
	bookings []booking
	replies  map[string]reply // by idempotency key
	happened map[string]bool
	lost     int
}

type reply struct {
	status int
	body   any
	header http.Header
}

func answer(status int, body any) reply { return reply{status: status, body: body} }

// request is an HTTP request with its JSON body.
type request struct {
	*http.Request
	body gjson.Result
}

func (r request) field(path string) string { return r.body.Get(path).String() }

func (s *standIn) handle(pattern string, handler func(request) reply) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		if r.Header.Get("Content-Type") == "application/json" {
			body, _ = io.ReadAll(r.Body)
			assert.True(s.t, json.Valid(body), "%s", body)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if !strings.HasSuffix(pattern, "/token") && !assert.True(s.t, s.authorized(r), "credentials of %s", pattern) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		before := slices.Clone(s.bookings)
		result := handler(request{r, gjson.ParseBytes(body)})
		if !slices.Equal(before, s.bookings) {
			s.lost++
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), result.header)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(result.status)
		if result.body != nil {
			_ = json.NewEncoder(w).Encode(result.body)
		}
	})
}

func newStandIn(t *testing.T) (*standIn, *httptest.Server) {
	s := &standIn{t: t, mux: http.NewServeMux(), replies: map[string]reply{}, happened: map[string]bool{}}
	s.authorized = func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+apiKey }
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the vendor has no %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusNotFound)
	})
	server := httptest.NewUnstartedServer(s.mux)
	t.Cleanup(server.Close)
	return s, server
}

// issueTokens makes the vendor an OAuth2 one.
func (s *standIn) issueTokens(path string) {
	s.authorized = func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer access-token" }
	s.handle("POST "+path, func(r request) reply {
		if id, secret, _ := r.BasicAuth(); id != apiKey || secret != apiSecret || r.FormValue("grant_type") != "client_credentials" {
			return answer(401, object{"error": "invalid_client"})
		}
		return answer(200, object{"access_token": "access-token", "token_type": "Bearer", "expires_in": 1799})
	})
}

func (s *standIn) book(reference, state string) string {
	s.bookings = append(s.bookings, booking{fmt.Sprintf("B%d", len(s.bookings)+1), reference, state})
	return s.bookings[len(s.bookings)-1].id
}

// find returns the booking with an id or reference, or nil.
func (s *standIn) find(name string) *booking {
	if i := slices.IndexFunc(s.bookings, func(b booking) bool { return b.id == name || b.reference == name }); i >= 0 {
		return &s.bookings[i]
	}
	return nil
}

// cancel cancels a booking that must exist.
func (s *standIn) cancel(name string) {
	if b := s.find(name); assert.NotNil(s.t, b, "no booking %q", name) {
		b.state = cancelled
	}
}

// once does something the first time that it sees a key, and replays its reply afterwards.
func (s *standIn) once(key string, do func() reply) reply {
	assert.NotEmpty(s.t, key, "the idempotency key")
	if !s.knows(key) {
		s.replies[key] = do()
	}
	return s.replies[key]
}

func (s *standIn) knows(key string) bool { return s.replies[key].status != 0 }

// firstTime lets a quirk happen once.
func (s *standIn) firstTime(quirk string) bool {
	defer func() { s.happened[quirk] = true }()
	return !s.happened[quirk]
}

func (s *standIn) ledger() (bookings []booking, lost int, quirks []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bookings), s.lost, slices.Sorted(maps.Keys(s.happened))
}

// spell returns a booking's state in the vendor's words.
func (b *booking) spell(ifBooked, ifCancelled string) string {
	if b.state == cancelled {
		return ifCancelled
	}
	return ifBooked
}
