// Package faultproxy is a TCP proxy on loopback that breaks its connections on request.
package faultproxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"
)

// Proxy forwards connections to a target. Its methods are safe for concurrent use.
type Proxy struct {
	listener net.Listener
	running  sync.WaitGroup

	mu       sync.Mutex
	target   string
	latency  time.Duration
	refusing bool
	closed   bool
	flowing  chan struct{} // closed unless stalled
	links    map[*link]struct{}
	traps    []*trap
}

// Start serves a proxy for target, a host:port, until Close.
func Start(target string) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the proxy: %w", err)
	}
	p := &Proxy{listener: listener, target: target, flowing: make(chan struct{}), links: map[*link]struct{}{}}
	close(p.flowing)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// StartForURL starts a proxy for a URL's host and port, and returns the URL that leads through it.
// A Postgres URL gets sslmode=disable, so that LoseCommit can read the conversation.
func StartForURL(rawURL string) (*Proxy, string, error) {
	address, err := url.Parse(rawURL)
	if err != nil || address.Port() == "" {
		return nil, "", errNoPort
	}
	p, err := Start(address.Host)
	if err != nil {
		return nil, "", err
	}
	address.Host = p.Addr()
	if address.Scheme == "postgres" || address.Scheme == "postgresql" {
		query := address.Query()
		query.Set("sslmode", "disable")
		address.RawQuery = query.Encode()
	}
	return p, address.String(), nil
}

var errNoPort = errors.New("start the proxy: its target must be a URL with a host and a port")

// TB is the part of testing.TB that New and ForURL need.
type TB interface {
	Helper()
	Fatal(args ...any)
	Cleanup(f func())
}

// New is Start for a proxy that is closed when the test ends.
func New(t TB, target string) *Proxy {
	t.Helper()
	p, _ := ForURL(t, "tcp://"+target)
	return p
}

// ForURL is StartForURL for a proxy that is closed when the test ends.
func ForURL(t TB, rawURL string) (*Proxy, string) {
	t.Helper()
	p, proxied, err := StartForURL(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p, proxied
}

// Addr returns the host:port to connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close stops listening and cuts every connection.
func (p *Proxy) Close() {
	p.change(func() { p.closed = true })
	_ = p.listener.Close() // fails only if closed before
	p.Cut()
	p.running.Wait()
}

// Cut closes every open connection, and loses what it had not delivered.
func (p *Proxy) Cut() {
	p.change(func() {
		for l := range p.links {
			l.cut()
		}
	})
}

// Refuse sets whether new connections are reset as soon as they arrive.
func (p *Proxy) Refuse(on bool) { p.change(func() { p.refusing = on }) }

// Stall sets whether all connections, new ones too, stay open and deliver nothing.
// What was sent meanwhile arrives when the stall ends.
func (p *Proxy) Stall(on bool) {
	p.change(func() {
		switch flowing := isClosed(p.flowing); {
		case on && flowing:
			p.flowing = make(chan struct{})
		case !on && !flowing:
			close(p.flowing)
		}
	})
}

// SetLatency adds to each round trip, half in each direction. Order and throughput are kept.
func (p *Proxy) SetLatency(roundTrip time.Duration) { p.change(func() { p.latency = roundTrip / 2 }) }

// SetTarget sends new connections to another host:port. Open ones stay until Cut.
func (p *Proxy) SetTarget(target string) { p.change(func() { p.target = target }) }

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
