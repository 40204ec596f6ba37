package telemetry

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/relay"
)

// instant is a provider that does no work, and answers what no create can.
type instant struct{ provider.Provider }

func (instant) Prepare(provider.Operation, provider.Reservation) (provider.Call, error) {
	return provider.Call{Send: func(context.Context, time.Time) provider.Answer { return provider.Answer{Outcome: "nonsense"} }}, nil
}

func instrumented(t testing.TB, address string) relay.Options {
	t.Helper()
	t.Setenv("OTEL_SDK_DISABLED", "true")
	options := relay.Options{DatabaseURL: "postgres://127.0.0.1/never-reached", Routes: []relay.Route{{Name: "hotel", Provider: instant{}}}}
	monitor, err := Start(t.Context(), address, &options)
	require.NoError(t, err)
	t.Cleanup(monitor.Close)
	return options
}

func book(options relay.Options) {
	call, _ := options.Routes[0].Provider.Prepare(provider.Create, provider.Reservation{})
	call.Send(context.Background(), time.Time{})
	options.OnChange(relay.Change{Provider: "hotel", From: "PENDING", To: "UNKNOWN"})
}

func TestWhatIsNotConfiguredIsNotInstalled(t *testing.T) {
	options := instrumented(t, "")
	require.Equal(t, instant{}, options.Routes[0].Provider)
	require.Nil(t, options.OnChange)
}

func TestMeasuringACallAllocatesOnce(t *testing.T) {
	options := instrumented(t, "127.0.0.1:0")
	require.LessOrEqual(t, testing.AllocsPerRun(100, func() { book(options) }), 1.0)
}

func BenchmarkMeasuringACall(b *testing.B) {
	options := instrumented(b, "127.0.0.1:0")
	b.ReportAllocs()
	for b.Loop() {
		book(options)
	}
}
