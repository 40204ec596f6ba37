package httpapi_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/net/http2"

	"github.com/outbox-relay/outbox-relay/provider"
)

// serveFrames starts an HTTP/2 server that gives each frame to handle, and returns the settings that reach it.
func serveFrames(t *testing.T, handle func(*http2.Framer, http2.Frame)) (url, trust string) {
	s := unstarted(t, booked)
	s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			handle(framer, frame)
		}
	}}
	ca := startTLS(t, s, true)
	t.Cleanup(s.CloseClientConnections)
	return s.URL, "tls: {ca_file: " + ca + "}\n"
}

func TestRequestIsNeverResentAfterAStreamError(t *testing.T) {
	t.Parallel()
	for _, code := range []http2.ErrCode{http2.ErrCodeProtocol, http2.ErrCodeRefusedStream} {
		for _, op := range []provider.Operation{provider.Create, provider.Cancel} {
			var requests atomic.Int32
			url, trust := serveFrames(t, func(framer *http2.Framer, frame http2.Frame) {
				if frame.Header().Type == http2.FrameHeaders {
					requests.Add(1)
					_ = framer.WriteRSTStream(frame.Header().StreamID, code)
				}
			})
			assert.Equal(t, provider.Unknown, send(t, newAPI(t, url, trust+hotel), op, order(`{}`)).Outcome)
			assert.EqualValues(t, 1, requests.Load(), "%s after %s", op, code)
		}
	}
}

func TestSilentHTTP2ConnectionIsPingedAndGivenUp(t *testing.T) {
	t.Parallel()
	var pinged atomic.Bool
	url, trust := serveFrames(t, func(_ *http2.Framer, frame http2.Frame) {
		if frame.Header().Type == http2.FramePing {
			pinged.Store(true)
		}
	})
	api := newAPI(t, url, trust+hotel)
	api.SpeedUpPings(100)
	answer := create(t, api)
	assert.Equal(t, provider.Unknown, answer.Outcome)
	assert.NotEqual(t, "timed out", answer.Detail)
	assert.Eventually(t, pinged.Load, patience, patience/1000)
}
