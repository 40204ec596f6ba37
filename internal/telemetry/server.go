package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/relay"
)

func (m *Monitor) serve(ctx context.Context, address string, options *relay.Options) error {
	database, err := newDatabaseCollector(ctx, options, m.log)
	if err != nil {
		return err
	}
	m.closers = append(m.closers, database.pool.Close)

	registry := prometheus.NewRegistry()
	registry.MustRegister(database, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(registry)
	metrics.NewGauge(prometheus.GaugeOpts{
		Name: "outbox_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": options.Version},
	}).Set(1)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "outbox_ready", Help: "Whether this replica is running and its heartbeats reach the database.",
	}, func() float64 { return oneIf(m.ready()) })
	measureCalls(metrics, options.Routes)
	countChanges(metrics, options)

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--metrics-listen needs a host and a free port, such as 127.0.0.1:9464: %w", err)
	}
	server := &http.Server{
		Handler: m.handler(registry), ErrorLog: zap.NewStdLog(m.log),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			m.log.Error("metrics and health checks are no longer served", zap.Error(err))
		}
	}()
	m.closers = append(m.closers, func() { _ = server.Close() })
	m.URL = "http://" + listener.Addr().String()
	m.log.Info("serving metrics and health checks", zap.String("metrics_url", m.URL+"/metrics"))
	return nil
}

func (m *Monitor) handler(registry *prometheus.Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: zap.NewStdLog(m.log)}))
	// A restart cures no outage of the database, and would put the calls in flight in doubt.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !m.ready() {
			http.Error(w, "the relay is not running, or its heartbeats do not reach the database", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return mux
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
