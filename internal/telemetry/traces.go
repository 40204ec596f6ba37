package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/relay"
)

// A collector that is down must not hold up a deployment.
const flushTimeout = 3 * time.Second

// wantsTraces reads the standard variables that the Go SDK leaves to its user.
func wantsTraces(log *zap.Logger) bool {
	if cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) == "" ||
		strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(os.Getenv("OTEL_TRACES_EXPORTER"), "none") {
		return false
	}
	if strings.EqualFold(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")), "grpc") {
		log.Warn("no traces are exported: set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and name the collector's HTTP port, usually 4318")
		return false
	}
	return true
}

func (m *Monitor) trace(ctx context.Context, options *relay.Options) error {
	warn := func(err error) { m.log.Warn("tracing met an error", zap.Error(err)) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	// The SDK's own log quotes a malformed OTEL_EXPORTER_OTLP_HEADERS, which holds credentials.
	otel.SetLogger(funcr.New(func(_, line string) { m.log.Warn("tracing met an error", zap.String("error", line)) },
		funcr.Options{RenderArgsHook: func([]any) []any { return nil }}))

	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return fmt.Errorf("set up the export of traces: %w", err)
	}
	service, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(),
		resource.WithAttributes(semconv.ServiceName("outbox-relay"), semconv.ServiceVersion(options.Version)), resource.WithFromEnv())
	if err != nil { // what could be read is kept
		warn(err)
	}
	tracers := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	m.closers = append(m.closers, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := tracers.Shutdown(ctx); err != nil {
			warn(err)
		}
	})

	tracer := tracers.Tracer("github.com/outbox-relay/outbox-relay")
	for i, route := range options.Routes {
		options.Routes[i].Provider = traced{route.Provider, route.Name, tracer}
	}
	m.log.Info("exporting traces")
	return nil
}

// traced is a provider each of whose calls is a span under the enqueuer's.
type traced struct {
	provider.Provider
	name   string
	tracer trace.Tracer
}

func (p traced) Prepare(op provider.Operation, reservation provider.Reservation) (provider.Call, error) {
	call, err := p.Provider.Prepare(op, reservation)
	if err != nil {
		return call, err
	}
	send, key, traceparent := call.Send, reservation.Key, reservation.Traceparent
	call.Send = func(ctx context.Context, sendBy time.Time) provider.Answer {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
		ctx, span := p.tracer.Start(ctx, string(op)+" "+p.name, trace.WithSpanKind(trace.SpanKindClient))
		defer span.End()
		answer := send(ctx, sendBy)
		if span.IsRecording() {
			p.describe(span, op, key, answer)
		}
		return answer
	}
	return call, nil
}

func (p traced) describe(span trace.Span, op provider.Operation, key string, answer provider.Answer) {
	outcome := outcomeOf(op, answer)
	span.SetAttributes(
		attribute.String("outbox.provider", p.name), attribute.String("outbox.key", key),
		attribute.String("outbox.operation", string(op)), attribute.String("outbox.outcome", string(outcome)),
	)
	if answer.HTTPStatus != 0 {
		span.SetAttributes(semconv.HTTPResponseStatusCode(answer.HTTPStatus))
	}
	if outcome == provider.Unknown || outcome == provider.NotSent || outcome == provider.NotProcessed {
		// Not the answer's detail: it can quote the provider, and outbox.erase cannot reach a trace.
		span.SetStatus(codes.Error, string(outcome))
	}
}
