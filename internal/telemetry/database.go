package telemetry

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/relay"
)

// Well below Prometheus's default timeout, so that an outage of the database costs only its own gauges.
const overviewTimeout = 4 * time.Second

var (
	databaseUp = prometheus.NewDesc("outbox_database_up",
		"Whether this scrape could read the database. If not, the gauges that come from it are missing.", nil, nil)
	estimated = prometheus.NewDesc("outbox_counts_estimated",
		"Whether the backlog is so large that counts of open reservations come from a sample.", nil, nil)
	vacuumLag = prometheus.NewDesc("outbox_vacuum_lag_transactions",
		"Transactions begun since the oldest snapshot that vacuum must respect.", nil, nil)
	oldestTransaction = prometheus.NewDesc("outbox_oldest_transaction_age_seconds",
		"Age of the oldest transaction that holds back vacuum, of those that the relay's role may see.", nil, nil)

	reservations = prometheus.NewDesc("outbox_reservations", "Reservations that have the status.", []string{"provider", "status"}, nil)

	open          = byProvider("outbox_reservations_open", "Reservations for which something is left to do.")
	inReview      = byProvider("outbox_reservations_in_review", "Reservations that wait for a person.")
	owed          = byProvider("outbox_write_backs_owed", "Reservations whose latest status has not reached the service's table.")
	oldestPending = byProvider("outbox_oldest_pending_age_seconds", "How long the oldest PENDING reservation has been due, or 0.")
	oldestUnknown = byProvider("outbox_oldest_unknown_age_seconds", "How long the oldest UNKNOWN reservation has been open, or 0.")
	oldestReview  = byProvider("outbox_oldest_review_age_seconds", "How long the oldest reservation in review has been open, or 0.")
	paused        = byProvider("outbox_provider_paused", "Whether an operator has paused the provider, or one of its queues in River UI.")
	liveReplicas  = byProvider("outbox_live_replicas", "Live replicas that work the provider.")
	openBreakers  = byProvider("outbox_open_breakers", "Live replicas whose circuit breaker for the provider is open.")
)

func byProvider(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"provider"}, nil)
}

// databaseCollector reads the gauges at each scrape. Every replica reports the same values.
type databaseCollector struct {
	pool *pgxpool.Pool
	log  *zap.Logger
}

// newDatabaseCollector does not connect. Its single connection is its own, so that no number of
// scrapes can take more, or one that a booking needs.
func newDatabaseCollector(ctx context.Context, options *relay.Options, log *zap.Logger) (*databaseCollector, error) {
	config, err := store.ParseURL(options.DatabaseURL, options.TransactionPooler)
	if err != nil {
		return nil, err
	}
	config.MinConns, config.MinIdleConns, config.MaxConns, config.MaxConnIdleTime = 0, 0, 1, 5*time.Minute
	config.ConnConfig.RuntimeParams["application_name"] = "outbox-relay-metrics"
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("make the pool for metrics: %w", err)
	}
	return &databaseCollector{pool, log}, nil
}

// Describe is optional, and the usual way to write it would query the database.
func (*databaseCollector) Describe(chan<- *prometheus.Desc) {}

func (c *databaseCollector) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), overviewTimeout)
	defer cancel()
	overview, err := ops.New(c.pool).Overview(ctx)
	gauge(databaseUp, oneIf(err == nil))
	if err != nil {
		c.log.Warn("a scrape could not read the database", zap.Error(err))
		return
	}

	gauge(estimated, oneIf(overview.PendingEstimated))
	gauge(vacuumLag, float64(overview.VacuumLag))
	gauge(oldestTransaction, overview.Age(overview.OldestTransaction).Seconds())
	for _, p := range overview.Providers {
		for status, count := range p.Counts {
			gauge(reservations, float64(count), p.Name, string(status))
		}
		gauge(open, float64(p.Open), p.Name)
		gauge(inReview, float64(p.InReview), p.Name)
		gauge(owed, float64(p.Owed), p.Name)
		gauge(oldestPending, overview.Age(p.OldestPending).Seconds(), p.Name)
		gauge(oldestUnknown, overview.Age(p.OldestUnknown).Seconds(), p.Name)
		gauge(oldestReview, overview.Age(p.OldestReview).Seconds(), p.Name)
		gauge(paused, oneIf(p.Paused || len(p.PausedQueues) > 0), p.Name)
		gauge(liveReplicas, float64(p.LiveReplicas), p.Name)
		gauge(openBreakers, float64(p.OpenBreakers), p.Name)
	}
}
