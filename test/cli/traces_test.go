package cli

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	enqueuerID  = "00f067aa0ba902b7"
	traceparent = "00-" + traceID + "-" + enqueuerID + "-01"
)

// bookTraced books an order whose first answer is lost, with a relay that has the given variables.
// It returns the traceparent of each call as the provider saw it, the spans that were exported by
// the time the relay had stopped, and the relay's log.
func bookTraced(t *testing.T, parent string, variables ...string) (seen []string, spans []*otlp.Span, log string) {
	t.Helper()
	exported, headers := make(chan *otlp.Span, 100), make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.NoError(t, proto.Unmarshal(body, &request))
		for _, service := range request.GetResourceSpans() {
			assert.Regexp(t, `"service.name"\s+value:\s*{string_value:\s*"outbox-relay"`, service.GetResource().String())
			for _, span := range service.GetScopeSpans()[0].GetSpans() {
				exported <- span
			}
		}
	}))
	defer server.Close()

	w := relaytest.New(t)
	w.AddProvider(simulator.Config{Hook: func(r simulator.Request) simulator.Fault {
		headers <- r.Header.Get("Traceparent")
		return simulator.Script{simulator.Create: {simulator.DropAfter}}.Hook()(r)
	}}, simulator.Block{Lookup: true})
	w.Exec("INSERT INTO orders (id) VALUES ('o-1')")
	w.Exec(`SELECT outbox.enqueue('hotel', 'o-1', '{"card": "4242"}', traceparent => $1)`, parent)

	relay := w.Command("run")
	relay.Env = append(append(relay.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL), variables...)
	log = runUntil(t, relay, w.AwaitSettled)
	for range len(headers) {
		seen = append(seen, <-headers)
	}
	for range len(exported) {
		spans = append(spans, <-exported)
	}
	return seen, spans, log
}

func runUntil(t *testing.T, command *exec.Cmd, done func()) string {
	t.Helper()
	var log strings.Builder
	command.Stderr = &log
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Process.Kill() })
	done()
	require.NoError(t, command.Process.Signal(syscall.SIGTERM))
	err := command.Wait()
	require.NoError(t, err, log.String())
	return log.String()
}

func TestOneTraceRunsFromEnqueueToTheProvidersServer(t *testing.T) {
	t.Parallel()
	seen, spans, _ := bookTraced(t, traceparent)
	require.Len(t, spans, 2)
	require.Len(t, seen, 2)
	for i, want := range []struct {
		name, outcome string
		status        otlp.Status_StatusCode
	}{
		{"create hotel", "unknown", otlp.Status_STATUS_CODE_ERROR},
		{"lookup hotel", "confirmed", otlp.Status_STATUS_CODE_UNSET},
	} {
		span, attributes := spans[i], map[string]string{}
		for _, attribute := range span.GetAttributes() {
			attributes[attribute.GetKey()] = attribute.GetValue().GetStringValue()
		}
		assert.Equal(t, want.name, span.GetName())
		assert.Equal(t, want.status, span.GetStatus().GetCode())
		assert.Subset(t, attributes, map[string]string{"outbox.key": "o-1", "outbox.outcome": want.outcome})
		assert.NotContains(t, span.String(), "card")
		assert.Equal(t, traceID, hex.EncodeToString(span.GetTraceId()))
		assert.Equal(t, enqueuerID, hex.EncodeToString(span.GetParentSpanId()))
		assert.Equal(t, "00-"+traceID+"-"+hex.EncodeToString(span.GetSpanId())+"-01", seen[i])
	}
}

func TestWithTracingOffTheEnqueuersHeaderIsPassedOn(t *testing.T) {
	t.Parallel()
	seen, spans, _ := bookTraced(t, traceparent, "OTEL_SDK_DISABLED=true")
	assert.Equal(t, []string{traceparent, traceparent}, seen)
	assert.Empty(t, spans)
}

func TestAnUnsampledTraceIsNotExportedAndAMalformedHeaderSettingIsNotLogged(t *testing.T) {
	t.Parallel()
	seen, spans, log := bookTraced(t, "00-"+traceID+"-"+enqueuerID+"-00", "OTEL_EXPORTER_OTLP_HEADERS=Authorization: Bearer s3cret")
	assert.Regexp(t, "^00-"+traceID+"-[0-9a-f]{16}-00$", seen[0])
	assert.Empty(t, spans)
	assert.Contains(t, log, "parse headers")
	assert.NotContains(t, log, "s3cret")
}
