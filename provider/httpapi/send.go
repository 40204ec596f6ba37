package httpapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/outbox-relay/outbox-relay/provider"
)

// Limits on what is read and kept of an answer.
const (
	MaxAnswer     = 1 << 20 // bytes of a body, after decompression
	MaxRef        = 1024
	MaxResult     = 64 << 10
	MaxDetail     = 300
	MaxRetryAfter = time.Hour

	// Only maxLargeAnswers calls at once read more than smallAnswer bytes, which bounds memory.
	smallAnswer     = 16 << 10
	maxLargeAnswers = 64
	// A parsed answer can be forty times its text.
	maxLargeParses = 2
)

var (
	errAnswerTooLarge = fmt.Errorf("the answer is larger than %d bytes", MaxAnswer)
	validTraceparent  = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
	buffers           = sync.Pool{New: func() any { return new([smallAnswer]byte) }}
)

func (c *call) send(ctx context.Context, sendBy time.Time) provider.Answer {
	answer := c.roundTrip(ctx, sendBy)
	for answer.Outcome == outcomeNext {
		if err := c.build(c.exchange.next); err != nil {
			answer.Outcome, answer.Detail = provider.Unknown, c.detail("cannot build the next request: "+err.Error())
			break
		}
		answer = c.roundTrip(ctx, sendBy)
		if answer.Outcome == provider.NotSent || answer.Outcome == provider.NotProcessed {
			answer.Outcome = provider.Unknown // The request before it had an effect.
		}
	}
	c.scope.SetAnswer(0, nil, "") // The caller may keep the call while it waits for the database.
	return answer
}

func (c *call) roundTrip(ctx context.Context, sendBy time.Time) provider.Answer {
	a := &attempt{sendBy: sendBy}
	a.trace.GotConn = a.gotConn
	if c.url.Scheme == "https" {
		ctx, a.cancel = context.WithCancel(ctx)
		defer a.cancel()
	}
	request, err := c.request(ctx, a)
	if err != nil {
		return provider.Answer{Outcome: provider.NotSent, Detail: c.detail(err.Error())}
	}
	// The transport is used without an http.Client, so no redirect is followed and no error quotes the URL.
	response, err := c.api.transport.RoundTrip(request)
	if err != nil {
		sent, cause := a.fail(err)
		if !sent {
			return provider.Answer{Outcome: provider.NotSent, Detail: c.detail(describe(cause))}
		}
		return provider.Answer{Outcome: provider.Unknown, Detail: c.detail(describe(cause))}
	}
	defer func() { _ = response.Body.Close() }()
	a.release()
	if response.StatusCode == http.StatusUnauthorized && c.api.tokens != nil {
		c.api.tokens.drop(c.header.Get("Authorization"))
	}
	return c.read(ctx, response)
}

func (c *call) request(ctx context.Context, a *attempt) (*http.Request, error) {
	if c.api.tokens != nil {
		token, err := c.api.tokens.get(ctx)
		if err != nil {
			return nil, err
		}
		c.header["Authorization"], c.credentials = []string{"Bearer " + token}, append(c.credentials, token)
	}
	target, err := c.sign()
	if err != nil {
		return nil, err
	}
	if trace.SpanContextFromContext(ctx).IsValid() {
		propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(c.header))
	} else if c.traceparent != "" && validTraceparent.MatchString(c.traceparent) {
		c.header["Traceparent"] = []string{c.traceparent}
	}
	request := http.Request{Method: c.exchange.method, URL: target, Header: c.header, ContentLength: int64(len(c.body))}
	if len(c.body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(c.body))
	}
	return request.WithContext(httptrace.WithClientTrace(ctx, &a.trace)), nil
}

// read classifies an answer. One that is incomplete proves nothing, whatever its status.
func (c *call) read(ctx context.Context, response *http.Response) (answer provider.Answer) {
	text, more, err := readStart(response.Body)
	if more {
		select {
		case c.api.large <- struct{}{}:
			defer func() { <-c.api.large }()
			if text, err = readRest(text, response.Body); err == nil {
				c.api.parsing <- struct{}{} // Its holders wait for nothing.
				defer func() { <-c.api.parsing }()
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		answer = provider.Answer{Outcome: provider.Unknown, Detail: c.detail("incomplete answer: " + describe(err))}
	} else {
		c.scope.SetAnswer(response.StatusCode, response.Header, text)
		answer = c.classify(response.StatusCode)
	}
	answer.HTTPStatus, answer.RetryAfter = response.StatusCode, retryAfter(response.Header)
	return answer
}

func readStart(body io.Reader) (text string, more bool, err error) {
	buffer := buffers.Get().(*[smallAnswer]byte)
	defer buffers.Put(buffer)
	// io.ReadFull would not tell a short body from one that was cut off.
	size := 0
	for size < smallAnswer && err == nil {
		var n int
		n, err = body.Read(buffer[size:])
		size += n
	}
	if errors.Is(err, io.EOF) {
		return string(buffer[:size]), false, nil
	}
	return string(buffer[:size]), err == nil, err
}

func readRest(start string, body io.Reader) (string, error) {
	rest, err := io.ReadAll(io.LimitReader(body, MaxAnswer-smallAnswer+1))
	if len(start)+len(rest) > MaxAnswer {
		return "", errAnswerTooLarge
	}
	return start + string(rest), err
}

// retryAfter reads seconds or a date. A date is counted from the answer's own, as clocks differ.
func retryAfter(header http.Header) time.Duration {
	values := header["Retry-After"]
	if len(values) == 0 {
		return 0
	}
	if seconds, err := strconv.ParseFloat(values[0], 64); err == nil || errors.Is(err, strconv.ErrRange) {
		if seconds > 0 {
			return time.Duration(min(seconds, MaxRetryAfter.Seconds()) * float64(time.Second))
		}
		return 0
	}
	until, err := http.ParseTime(values[0])
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), MaxRetryAfter)
}

// describe names a failure. It does not pass on net/http's text, which can quote what a server sent.
func describe(err error) string {
	for _, own := range []error{errTooLate, errResend, errAnswerTooLarge} {
		if errors.Is(err, own) {
			return own.Error()
		}
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.Error()
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op != "read" && failure.Op != "write" && failure.Op != "proxyconnect" {
		return failure.Error()
	} else if ok && failure.Op == "proxyconnect" {
		return "the proxy: " + describe(failure.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not speak TLS"
	}
	timeout, ok := errors.AsType[net.Error](err)
	switch {
	case ok && timeout.Timeout():
		return "timed out"
	case errors.Is(err, context.Canceled):
		return "the call was interrupted"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "the connection was closed"
	}
	return "the connection failed, or what came back is not valid HTTP"
}
