package simulator

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Simulator is a running provider. Its methods are safe for concurrent use.
type Simulator struct {
	// URL is the base URL, with no slash at the end.
	URL string

	server  *http.Server
	started time.Time
	closed  chan struct{}
	close   func()
	config  atomic.Pointer[Config]

	mu       sync.Mutex
	books    books
	stats    Stats
	released chan struct{}
}

// Start serves a provider until Close.
func Start(config Config) (*Simulator, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", cmp.Or(config.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("start the simulator: %w", err)
	}
	scheme := "http://"
	if config.Certificate != nil {
		scheme = "https://"
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*config.Certificate}, NextProtos: []string{"h2", "http/1.1"}})
	}
	config.Mode = cmp.Or(config.Mode, Replay)
	config.Delay = cmp.Or(config.Delay, 600*time.Millisecond)
	s := &Simulator{
		URL:     scheme + listener.Addr().String(),
		started: time.Now(), closed: make(chan struct{}), released: make(chan struct{}),
		books: books{
			keys: newTable[keyRecord](), memos: newTable[memo](), scripts: map[int]Script{},
			bookings: make([]bookingRecord, 1), calls: make([]callRecord, 1),
		},
	}
	s.config.Store(&config)

	mux := http.NewServeMux()
	mux.HandleFunc("POST /reservations", s.handler(Create, (*books).create))
	mux.HandleFunc("GET /reservations", s.handler(Lookup, (*books).lookup))
	mux.HandleFunc("GET /reservations/{ref}", s.handler(Lookup, (*books).lookup))
	mux.HandleFunc("DELETE /reservations/{ref}", s.handler(Cancel, (*books).cancel))
	mux.HandleFunc("GET /ledger", s.serveLedger)
	s.server = &http.Server{Handler: mux} //nolint:gosec // A test double must wait for stalled callers.
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		_ = s.server.Close() // its only error is the listener's, which is going anyway
	})
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// TB is the part of testing.TB that New needs.
type TB interface {
	Helper()
	Fatal(args ...any)
	Cleanup(f func())
}

// New starts a provider that is closed when the test ends.
func New(t TB, config Config) *Simulator {
	t.Helper()
	s, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Close drops every connection and every call that is waiting. The ledger can still be read.
func (s *Simulator) Close() { s.close() }

// Configure changes the provider for the calls that arrive from now on.
func (s *Simulator) Configure(change func(*Config)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	config := *s.config.Load()
	change(&config)
	s.config.Store(&config)
}

// SetOutage turns Config.Outage on or off.
func (s *Simulator) SetOutage(down bool) { s.Configure(func(c *Config) { c.Outage = down }) }

// Release lets go of the HoldBefore and HoldAfter calls that have arrived so far.
func (s *Simulator) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.released)
	s.released = make(chan struct{})
}

// now is never zero, which stands for "not yet".
func (s *Simulator) now() time.Duration { return max(1, time.Since(s.started)) }

func (s *Simulator) serveLedger(w http.ResponseWriter, r *http.Request) {
	var ledger Ledger
	if key := r.URL.Query().Get("reference"); key != "" {
		ledger = Ledger{s.Bookings(key), s.Calls(key)}
	} else {
		ledger = s.Ledger()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(ledger) // fails only if the caller has gone
}
