// Package scale times what operators do, on one large database that all its benchmarks share.
package scale

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/ops/opstest"
	"github.com/outbox-relay/outbox-relay/internal/postgres"
)

const budget = 300 * time.Millisecond

var (
	total  = flag.Int("reservations", 10_000_000, "how many reservations to seed; a tenth are open")
	seeded = flag.String("seeded", "", "URL of a database that an earlier run seeded with as many reservations")
	server *postgres.Server
)

func TestMain(m *testing.M) {
	code := m.Run()
	if server != nil {
		if err := server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

var seed = sync.OnceValues(func() (url string, err error) {
	if *seeded != "" {
		return *seeded, nil
	}
	ctx := context.Background()
	server, err = postgres.Start(ctx, postgres.Options{NoFsync: true, Settings: map[string]string{
		"shared_buffers": "1GB", "max_wal_size": "4GB", "full_page_writes": "off",
	}})
	if err != nil {
		return "", fmt.Errorf("start Postgres: %w", err)
	}
	url = server.URL("postgres")
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return "", fmt.Errorf("connect: %w", err)
	}
	defer pool.Close()
	if err := opstest.Seed(ctx, pool, *total, *total/10); err != nil {
		return "", err
	}
	// Otherwise autovacuum would compete with the first benchmarks.
	_, err = pool.Exec(ctx, "VACUUM")
	return url, err
})

// databaseURL returns the owner's URL for the database, which opstest.Seed fills on first use.
func databaseURL(b *testing.B) string {
	b.Helper()
	url, err := seed()
	require.NoError(b, err)
	return url
}

// measure reports the median and the slowest run, and fails if the median is over the budget.
func measure(b *testing.B, name string, run func(b *testing.B)) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		var took []time.Duration
		for b.Loop() {
			start := time.Now()
			run(b)
			took = append(took, time.Since(start))
		}
		slices.Sort(took)
		median := took[len(took)/2]
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(median.Seconds()*1000, "median-ms")
		b.ReportMetric(took[len(took)-1].Seconds()*1000, "slowest-ms")
		if median > budget {
			b.Errorf("took %v, and the budget is %v", median, budget)
		}
	})
}
