package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	container "github.com/testcontainers/testcontainers-go/modules/postgres"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
)

var (
	underMain  bool
	server     = sync.OnceValues(startServer)
	stopServer = func() error { return nil }

	settings = map[string]string{"max_connections": "500", "max_prepared_transactions": "0", "full_page_writes": "off"}
)

func serverURL(t testing.TB) *url.URL {
	t.Helper()
	require.True(t, underMain, "add to this package: func TestMain(m *testing.M) { pgtest.Main(m) }")
	raw, err := server()
	require.NoError(t, err, "start a Postgres server for the tests, or set TEST_DATABASE_URL")
	address, err := url.Parse(raw)
	require.True(t, err == nil && address.Scheme != "", "TEST_DATABASE_URL must look like postgres://user:password@host/database")
	return address
}

func startServer() (string, error) {
	if given := os.Getenv("TEST_DATABASE_URL"); given != "" {
		return given, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	if os.Getenv("POSTGRES_BIN") == "" && dockerAnswers(ctx) {
		return startContainer(ctx)
	}
	private, err := postgres.Start(ctx, postgres.Options{NoFsync: true, Settings: settings})
	if err != nil {
		return "", fmt.Errorf("start a private server: %w", err)
	}
	stopServer = private.Stop
	return private.URL("postgres"), nil
}

func dockerAnswers(ctx context.Context) bool {
	defer func() { _ = recover() }() // testcontainers panics where it finds no engine
	provider, err := testcontainers.NewDockerProvider()
	return err == nil && provider.Health(ctx) == nil
}

func startContainer(ctx context.Context) (string, error) {
	var flags []string // the module itself turns fsync off
	for name, value := range settings {
		flags = append(flags, "-c", name+"="+value)
	}
	started, err := container.Run(ctx, "postgres:17-alpine",
		container.WithPassword(rand.Text()), testcontainers.WithCmdArgs(flags...), container.BasicWaitStrategies())
	stopServer = func() error { return testcontainers.TerminateContainer(started) }
	if err != nil {
		return "", fmt.Errorf("start a container: %w", err)
	}
	return started.ConnectionString(ctx, "sslmode=disable")
}
