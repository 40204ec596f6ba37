package faultproxy

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"sync"
)

// LoseCommit waits for the next Postgres transaction that runs a statement containing the given
// text. It lets that transaction commit, withholds the acknowledgement, cuts the connection and
// closes the returned channel. The transaction may be explicit, a batch or a lone statement.
// Empty text chooses the next one to name INSERT, UPDATE, DELETE or COMMIT.
//
// The connection must be without TLS, and its client must not pipeline past a Sync.
func (p *Proxy) LoseCommit(statement string) <-chan struct{} {
	t := &trap{pattern: anyWrite, sprung: make(chan struct{})}
	if statement != "" {
		t.pattern = regexp.MustCompile(regexp.QuoteMeta(statement))
	}
	p.change(func() { p.traps = append(p.traps, t) })
	return t.sprung
}

var anyWrite = regexp.MustCompile(`(?i)\b(insert|update|delete|commit)\b`)

type trap struct {
	pattern *regexp.Regexp
	sprung  chan struct{}
}

// session follows the Postgres protocol on one connection, and passes anything else through.
type session struct {
	proxy *Proxy

	mu                sync.Mutex
	started, foreign  bool
	requests, replies []byte            // the start of a message that is still arriving
	statements        map[string][]byte // prepared SQL by name
	trap              *trap             // what this transaction matched
	withheld          []byte            // replies kept until the transaction's fate is known
	failed            bool
}

func newSession(p *Proxy) *session { return &session{proxy: p, statements: map[string][]byte{}} }

const (
	headerSize    = 5 // a type and a length
	startupHeader = 8 // a length and a version
	protocolMajor = 3
)

// cutMessage takes the first whole message off the stream.
func cutMessage(stream *[]byte) (message []byte, ok bool) {
	if len(*stream) < headerSize {
		return nil, false
	}
	size := max(headerSize, 1+int(binary.BigEndian.Uint32((*stream)[1:])))
	if len(*stream) < size {
		return nil, false
	}
	message, *stream = (*stream)[:size], (*stream)[size:]
	return message, true
}

func cutString(body []byte) (text, rest []byte) {
	text, rest, _ = bytes.Cut(body, []byte{0})
	return text, rest
}

func (s *session) fromClient(data []byte) (pass []byte, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started {
		s.started = true
		s.foreign = len(data) < startupHeader || binary.BigEndian.Uint16(data[4:]) != protocolMajor
		s.requests = []byte{0} // the start-up message alone has no type
	}
	if s.foreign {
		return data, true
	}
	s.requests = append(s.requests, data...)
	for message, ok := cutMessage(&s.requests); ok; message, ok = cutMessage(&s.requests) {
		first, rest := cutString(message[headerSize:])
		second, _ := cutString(rest)
		switch message[0] {
		case 'Q': // Query: SQL
			s.notice(first)
		case 'P': // Parse: name, SQL
			s.statements[string(first)] = bytes.Clone(second)
		case 'B': // Bind: portal, name
			s.notice(s.statements[string(second)])
		}
	}
	return data, true
}

func (s *session) notice(sql []byte) {
	s.proxy.change(func() {
		for _, t := range s.proxy.traps {
			if s.trap == nil && t.pattern.Match(sql) {
				s.trap = t
			}
		}
	})
}

func (s *session) fromServer(data []byte) (pass []byte, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.foreign || !s.started {
		s.started, s.foreign = true, true
		return data, true
	}
	s.replies = append(s.replies, data...)
	for message, ok := cutMessage(&s.replies); ok; message, ok = cutMessage(&s.replies) {
		if s.trap == nil {
			pass = append(pass, message...)
			continue
		}
		s.withheld = append(s.withheld, message...)
		body := message[headerSize:]
		switch message[0] {
		case 'E': // ErrorResponse, which may be the connection's last word
			s.failed = true
		case 'C': // CommandComplete
			s.failed = bytes.HasPrefix(body, []byte("ROLLBACK"))
			continue
		case 'Z': // ReadyForQuery
			if idle := bytes.Equal(body, []byte("I")); idle {
				if !s.failed && s.proxy.spring(s.trap) {
					return pass, false
				}
				s.trap = nil
			}
			s.failed = false
		case 'G': // CopyInResponse, which the client waits for
		default:
			continue
		}
		pass, s.withheld = append(pass, s.withheld...), nil
	}
	return pass, true
}

// spring reports whether the trap was still set.
func (p *Proxy) spring(t *trap) (set bool) {
	p.change(func() {
		if set = slices.Contains(p.traps, t); set {
			p.traps = slices.DeleteFunc(p.traps, func(other *trap) bool { return other == t })
			close(t.sprung)
		}
	})
	return set
}
