// Package telemetry lets a relay be watched from outside: Prometheus metrics, health checks and
// OpenTelemetry traces. What is not configured is not installed, and costs nothing.
package telemetry

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/relay"
)

// Monitor watches one replica.
type Monitor struct {
	// URL is where /metrics, /healthz and /readyz are served, or empty.
	URL string

	log     *zap.Logger
	relay   atomic.Pointer[relay.Relay]
	closers []func()
}

// Start instruments the options, so call it before relay.New and Watch after. It serves metrics and
// health checks unless the address is empty, and exports traces if OTEL_* variables name an endpoint.
func Start(ctx context.Context, address string, options *relay.Options) (*Monitor, error) {
	m := &Monitor{log: cmp.Or(options.Logger, zap.NewNop())}
	options.Routes = slices.Clone(options.Routes)
	if wantsTraces(m.log) {
		if err := m.trace(ctx, options); err != nil {
			return nil, err
		}
	}
	if address != "" {
		if err := m.serve(ctx, address, options); err != nil {
			m.Close()
			return nil, err
		}
	}
	return m, nil
}

// Watch makes /readyz follow the relay.
func (m *Monitor) Watch(r *relay.Relay) { m.relay.Store(r) }

// Close stops serving, and sends the spans that are left.
func (m *Monitor) Close() {
	for _, stop := range slices.Backward(m.closers) {
		stop()
	}
}

func (m *Monitor) ready() bool {
	r := m.relay.Load()
	return r != nil && r.Ready()
}
