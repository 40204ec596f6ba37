package faultproxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

// link is one proxied connection.
type link struct {
	cut  context.CancelFunc
	done <-chan struct{}
}

type chunk struct {
	data []byte
	due  time.Time
}

func (p *Proxy) serve(client net.Conn) {
	ctx, cut := context.WithCancel(context.Background())
	defer cut()
	context.AfterFunc(ctx, func() { _ = client.Close() })

	l := &link{cut: cut, done: ctx.Done()}
	var target string
	p.change(func() {
		if !p.refusing && !p.closed {
			target, p.links[l] = p.target, struct{}{}
		}
	})
	if target == "" {
		if tcp, ok := client.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // without it the close is orderly, which serves as well
		}
		return
	}
	defer p.change(func() { delete(p.links, l) })

	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	session := newSession(p)
	var directions sync.WaitGroup
	directions.Go(func() { p.pump(l, client, server, session.fromClient) })
	directions.Go(func() { p.pump(l, server, client, session.fromServer) })
	directions.Wait()
}

// pump delivers what filter leaves of the bytes, and cuts the link when either side has ended.
// Reading runs ahead of delivery, so that latency delays each byte only once.
func (p *Proxy) pump(l *link, from, to net.Conn, filter func([]byte) (pass []byte, more bool)) {
	defer l.cut()
	chunks := make(chan chunk, 1024)
	p.running.Go(func() {
		defer close(chunks)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			pass, more := filter(buffer[:n])
			next := chunk{data: bytes.Clone(pass)}
			p.change(func() { next.due = time.Now().Add(p.latency) })
			select {
			case chunks <- next:
			case <-l.done:
				return
			}
			if err != nil || !more {
				return
			}
		}
	})
	for next := range chunks {
		if wait := time.Until(next.due); wait > 0 && !await(l, time.After(wait)) {
			return
		}
		var flowing <-chan struct{}
		p.change(func() { flowing = p.flowing })
		if !await(l, flowing) {
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}

// await reports whether the event came while the link was still up.
func await[T any](l *link, event <-chan T) bool {
	select {
	case <-event:
		return !isClosed(l.done)
	case <-l.done:
		return false
	}
}
