package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/relay"
)

var (
	operations = []provider.Operation{provider.Create, provider.Lookup, provider.Cancel}
	outcomes   = []provider.Outcome{
		provider.Unknown, provider.NotSent, provider.NotProcessed, provider.InProgress, provider.Review, provider.Confirmed,
		provider.Rejected, provider.Duplicate, provider.Absent, provider.Cancelled, provider.Refused,
	}
)

// measured is a provider whose calls are counted and timed. Each series is made at the start, so
// that a call hashes no labels and a rate sees the first increment.
type measured struct {
	provider.Provider
	operations map[provider.Operation]*callMetrics
}

type callMetrics struct {
	inFlight prometheus.Gauge
	duration prometheus.Observer
	outcomes map[provider.Outcome]prometheus.Counter
}

func measureCalls(metrics promauto.Factory, routes []relay.Route) {
	inFlight := metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "outbox_calls_in_flight", Help: "Calls to the provider that this replica is waiting for.",
	}, []string{"provider"})
	duration := metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "outbox_call_duration_seconds", Help: "How long this replica's calls took.",
		Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
	}, []string{"provider", "operation"})
	total := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "outbox_calls_total", Help: "This replica's calls, by what they proved.",
	}, []string{"provider", "operation", "outcome"})

	for i, route := range routes {
		wrapped := measured{route.Provider, map[provider.Operation]*callMetrics{}}
		for _, op := range operations {
			series := &callMetrics{
				inFlight: inFlight.WithLabelValues(route.Name),
				duration: duration.WithLabelValues(route.Name, string(op)),
				outcomes: map[provider.Outcome]prometheus.Counter{},
			}
			for _, outcome := range outcomes {
				if op.Allows(outcome) {
					series.outcomes[outcome] = total.WithLabelValues(route.Name, string(op), string(outcome))
				}
			}
			wrapped.operations[op] = series
		}
		routes[i].Provider = wrapped
	}
}

func (p measured) Prepare(op provider.Operation, reservation provider.Reservation) (provider.Call, error) {
	call, err := p.Provider.Prepare(op, reservation)
	if err != nil {
		return call, err
	}
	send, series := call.Send, p.operations[op]
	call.Send = func(ctx context.Context, sendBy time.Time) provider.Answer {
		series.inFlight.Inc()
		defer series.inFlight.Dec()
		started := time.Now()
		answer := send(ctx, sendBy)
		series.duration.Observe(time.Since(started).Seconds())
		series.outcomes[outcomeOf(op, answer)].Inc()
		return answer
	}
	return call, nil
}

// outcomeOf is the outcome as the relay takes it.
func outcomeOf(op provider.Operation, answer provider.Answer) provider.Outcome {
	if op.Allows(answer.Outcome) {
		return answer.Outcome
	}
	return provider.Unknown
}

func countChanges(metrics promauto.Factory, options *relay.Options) {
	total := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "outbox_status_changes_total", Help: "Reservations that this replica moved to the status.",
	}, []string{"provider", "status"})
	type labels struct{ provider, status string }
	series := map[labels]prometheus.Counter{}
	for _, route := range options.Routes {
		for _, status := range rules.Statuses() {
			series[labels{route.Name, string(status)}] = total.WithLabelValues(route.Name, string(status))
		}
	}

	next := options.OnChange
	options.OnChange = func(change relay.Change) {
		if change.From != change.To {
			series[labels{change.Provider, string(change.To)}].Inc()
		}
		if next != nil {
			next(change)
		}
	}
}
