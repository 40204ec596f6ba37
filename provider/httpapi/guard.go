package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

var (
	errTooLate = errors.New("the time for sending had passed")
	errResend  = errors.New("the connection failed, and the request was not sent again")
)

// attempt lets one request out at most once and not after sendBy, and knows whether it left.
//
// net/http offers neither: it resends some requests on another connection, and notices an expired
// context only through a timer, which a process that was frozen can outrun. So the decision is
// made in the connection's Write, the last step before the kernel.
type attempt struct {
	trace  httptrace.ClientTrace
	sendBy time.Time
	cancel context.CancelFunc // nil without TLS, and so without HTTP/2

	mu      sync.Mutex
	wroteTo *guardedConn // nil while no byte has left
	stopped error
}

// guardedConn asks the attempt that is about to use it before each write.
type guardedConn struct {
	net.Conn
	user atomic.Pointer[attempt]
	// shared is set for HTTP/2, where only the write of a request's headers is known to be its own.
	shared atomic.Bool
}

func (c *guardedConn) Write(data []byte) (int, error) {
	if user := c.user.Load(); user != nil {
		if err := user.allowWrite(c); err != nil {
			_ = c.Close()
			return 0, err
		}
		if c.shared.Load() {
			c.user.CompareAndSwap(user, nil)
		}
	}
	return c.Conn.Write(data)
}

func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	secure, isTLS := info.Conn.(*tls.Conn)
	conn := guarded(info.Conn)
	if a.check(true) != nil && a.cancel != nil {
		a.cancel() // HTTP/2 then gives up this request, and spares the connection with its other calls.
	}
	if !isTLS || !conn.shared.Load() && secure.ConnectionState().NegotiatedProtocol != "h2" {
		conn.user.Store(a)
		return
	}
	conn.shared.Store(true)
	// HTTP/2 calls this under the connection's write lock, so the next write holds these headers.
	a.trace.WroteHeaderField = func(string, []string) { conn.user.Store(a) }
}

// guarded unwraps TLS, which is there twice behind an HTTPS proxy.
func guarded(conn net.Conn) *guardedConn {
	if secure, ok := conn.(*tls.Conn); ok {
		return guarded(secure.NetConn())
	}
	return conn.(*guardedConn)
}

func (a *attempt) check(isNewTry bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.checkLocked(isNewTry)
}

func (a *attempt) checkLocked(isNewTry bool) error {
	switch now := time.Now(); {
	case a.stopped != nil:
	case isNewTry && a.wroteTo != nil:
		a.stopped = errResend
	case now.After(a.sendBy), now.UnixNano() > a.sendBy.UnixNano(): // The monotonic clock stands still in a suspended machine.
		a.stopped = errTooLate
	}
	return a.stopped
}

func (a *attempt) allowWrite(conn *guardedConn) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkLocked(false); err != nil {
		return err
	}
	a.wroteTo = conn
	return nil
}

// fail forbids any further write. It returns whether there was one, and the first cause of the failure.
func (a *attempt) fail(err error) (sent bool, cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped == nil {
		a.stopped = err
	}
	return a.wroteTo != nil, a.stopped
}

// release frees the connection of an answered request for the writes that TLS makes by itself.
func (a *attempt) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.wroteTo != nil {
		a.wroteTo.user.CompareAndSwap(a, nil)
	}
}
