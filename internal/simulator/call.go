package simulator

import (
	"bytes"
	"encoding/json"
	"hash/fnv"
	"hash/maphash"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxPayload = 16 << 20

// call is a request on its way through the provider.
type call struct {
	Request

	config                            *Config
	ref                               string
	script                            Script
	hash                              uint64
	id, keyID, idempotencyID, booking int
	fault                             Fault
	released                          chan struct{}
}

type effect func(*books, *call, time.Duration) answer

// dropped stands for closing the connection with no answer.
var dropped = answer{}

func (s *Simulator) handler(op Operation, apply effect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{config: s.config.Load(), ref: r.PathValue("ref"), Request: Request{
			Operation: op, Key: r.URL.Query().Get("reference"),
			IdempotencyKey: r.Header.Get("Idempotency-Key"), Header: r.Header,
		}}
		result := s.readPayload(c, w, r)
		s.admit(c)
		if c.config.Token != "" && r.Header.Get("Authorization") != "Bearer "+c.config.Token {
			result = refusal(http.StatusUnauthorized, "unauthorized")
		}
		if result.status == 0 {
			c.fault = c.chooseFault()
			result = s.play(c, apply)
		}
		s.sleep(c.config.Latency)
		s.finish(c, result.status)
		if result.status == dropped.status {
			panic(http.ErrAbortHandler)
		}
		c.write(w, result)
	}
}

// readPayload returns a refusal, or no status if the payload will do.
func (s *Simulator) readPayload(c *call, w http.ResponseWriter, r *http.Request) answer {
	if c.Operation != Create {
		return answer{}
	}
	var err error
	if c.Payload, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxPayload)); err != nil {
		return refusal(http.StatusBadRequest, "unreadable_payload")
	}
	seed := s.books.keys.seed
	c.hash = maphash.Bytes(seed, c.Payload) ^ maphash.String(seed, c.Key)
	if c.Key != "" && !bytes.Contains(c.Payload, []byte(`"simulate"`)) {
		return answer{}
	}
	fields := struct {
		Reference string `json:"reference"`
		Simulate  Script `json:"simulate"`
	}{}
	if json.Unmarshal(c.Payload, &fields) != nil || !fields.Simulate.valid() {
		return refusal(http.StatusBadRequest, "bad_reference_or_simulate_field")
	}
	if c.script = fields.Simulate; c.Key == "" {
		c.Key = fields.Reference
	}
	return answer{}
}

// admit writes the call into the ledger.
func (s *Simulator) admit(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &s.books
	if c.booking = b.bookingOf(c.ref); c.booking != 0 {
		c.Key = b.keys.name(b.bookings[c.booking].key)
	}
	c.id, c.keyID, c.idempotencyID = len(b.calls), b.keys.add(c.Key), b.memos.add(c.IdempotencyKey)
	if c.script != nil {
		b.scripts[c.keyID] = c.script
	}
	c.script, c.released = b.scripts[c.keyID], s.released

	key, op := &b.keys.values[c.keyID], slices.Index(operations[:], c.Operation)
	b.calls = append(b.calls, callRecord{
		key: c.keyID, idempotencyKey: c.idempotencyID, previous: key.lastCall,
		at: s.now(), operation: int8(op), fault: -1,
	})
	key.lastCall = c.id
	key.attempts[op]++
	c.Attempt = int(key.attempts[op])
	s.stats.InFlight++
	s.stats.MaxInFlight = max(s.stats.MaxInFlight, s.stats.InFlight)
}

func (c *call) chooseFault() Fault {
	if c.config.Outage {
		return Unavailable
	}
	if c.config.Hook != nil {
		if fault := c.config.Hook(c.Request); fault != NoFault {
			return fault
		}
	}
	if fault := c.script.fault(c.Operation, c.Attempt); fault != NoFault {
		return fault
	}
	rates := c.config.Rates[c.Operation]
	if len(rates) == 0 {
		return NoFault
	}
	// Drawing from the call's identity keeps a seed's faults the same in any order of arrival.
	identity := fnv.New64a()
	_, _ = identity.Write([]byte(strconv.Itoa(c.Attempt) + string(c.Operation) + c.Key))
	draw := rand.New(rand.NewPCG(c.config.Seed, identity.Sum64())).Float64()
	for _, fault := range faults {
		if draw -= rates[fault]; draw < 0 {
			return fault
		}
	}
	return NoFault
}

// play runs the call's effect, with its fault before or after it.
func (s *Simulator) play(c *call, apply effect) answer {
	if c.fault != NoFault {
		s.mu.Lock()
		s.books.calls[c.id].fault = int8(slices.Index(faults, c.fault))
		s.mu.Unlock()
	}
	switch c.fault {
	case DropBefore:
		return dropped
	case ErrorBefore:
		return serverError
	case RateLimited:
		return refusal(http.StatusTooManyRequests, "rate_limited")
	case Unavailable:
		return refusal(http.StatusServiceUnavailable, "unavailable")
	case LateEffect:
		s.sleep(c.config.Delay)
	case HoldBefore:
		s.hold(c)
	default:
	}
	select {
	case <-s.closed:
		return dropped
	default:
	}

	s.mu.Lock()
	result := apply(&s.books, c, s.now())
	s.mu.Unlock()

	switch c.fault {
	case DropAfter:
		return dropped
	case ErrorAfter:
		return serverError
	case LateAnswer:
		s.sleep(c.config.Delay)
	case HoldAfter:
		s.hold(c)
	default:
	}
	return result
}

func (s *Simulator) sleep(duration time.Duration) {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-s.closed:
		}
	}
}

func (s *Simulator) hold(c *call) {
	count := func(change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stats.Waiting += change
	}
	count(1)
	defer count(-1)
	select {
	case <-c.released:
	case <-s.closed:
	}
}

func (s *Simulator) finish(c *call, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := &s.books.calls[c.id]
	record.status, record.endedAt = int16(status), s.now()
	s.stats.InFlight--
}

var jsonContentType = []string{"application/json"}

// write builds its JSON by hand, since a benchmark pays for the provider's time too.
func (c *call) write(w http.ResponseWriter, result answer) {
	body := make([]byte, 0, 128+c.config.Padding)
	if result.code != "" {
		body = append(body, `{"code":"`+result.code+`"}`...)
	}
	if result.list {
		body = append(body, `{"items":[`...)
	}
	for i, item := range result.items {
		if i > 0 {
			body = append(body, ',')
		}
		reference, _ := json.Marshal(c.Key) // a string always encodes
		body = append(body, `{"id":"`+ref(item.id)+`","state":"`+string(item.state)+`","reference":`...)
		body = append(body, reference...)
		if c.config.Padding > 0 {
			body = append(body, `,"notes":"`+strings.Repeat("x", c.config.Padding)+`"`...)
		}
		body = append(body, '}')
	}
	if result.list {
		body = append(body, "]}"...)
	}
	w.Header()["Content-Type"] = jsonContentType
	w.WriteHeader(result.status)
	_, _ = w.Write(body) // fails only if the caller has gone
}
