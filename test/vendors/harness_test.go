// Package vendors_test books through the recipes in this directory, each against a local stand-in
// with its vendor's quirks. No request leaves the machine.
package vendors_test

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

func TestMain(m *testing.M) {
	if os.Setenv("API_KEY", apiKey) != nil || os.Setenv("API_SECRET", apiSecret) != nil {
		panic("set the environment")
	}
	pgtest.Main(m)
}

var origin = regexp.MustCompile(`https://[a-z0-9.-]+`)

// recipe loads a vendor's file from dir, with its hosts replaced by a local server and its waits cut short.
func recipe(t *testing.T, name, server, dir string) relay.Route {
	t.Helper()
	written, err := os.ReadFile(name + ".yaml")
	require.NoError(t, err)
	var file struct{ Providers map[string]object }
	require.NoError(t, yaml.Unmarshal(origin.ReplaceAll(written, []byte(server)), &file))
	settings := file.Providers[name]
	set := func(group, name, value string) {
		if settings[group] == nil {
			settings[group] = object{}
		}
		settings[group].(object)[name] = value
	}
	if settings["base_url"] == nil {
		settings["base_url"] = server
	}
	if address, _ := url.Parse(server); address.Scheme == "https" {
		set("tls", "ca_file", "client.crt")
	}
	// After a repeated create, a cancel waits for the timeout and max_lag to pass.
	if idempotency, _ := settings["idempotency"].(object); idempotency["mode"] != "none" {
		settings["max_lag"] = "1s"
		set("create", "timeout", "3s")
	}
	set("retry", "initial", "20ms")
	set("retry", "max", "200ms")
	local, err := yaml.Marshal(file)
	require.NoError(t, err)
	routes, err := config.Parse(filepath.Join(dir, name+".yaml"), local)
	require.NoError(t, err)
	return routes[0]
}

// startRelay runs a relay on a new database until the test ends.
func startRelay(t *testing.T, routes ...relay.Route) *pgxpool.Pool {
	t.Helper()
	databaseURL := pgtest.NewDatabase(t)
	db := pgtest.NewPool(t, databaseURL)
	var names []string
	for _, route := range routes {
		names = append(names, route.Name)
	}
	require.NoError(t, schema.Migrate(t.Context(), db, names...))
	worker, err := relay.New(t.Context(), relay.Options{DatabaseURL: databaseURL, Routes: routes})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-stopped)
		worker.Close()
	})
	return db
}

// await waits for a status, with or without review.
func await(t *testing.T, db *pgxpool.Pool, provider, key string, status outbox.Status, review string) (r outbox.Reservation) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		r, err = outbox.Get(t.Context(), db, provider, key)
		require.NoError(c, err)
		require.True(c, r.Status == status && r.ReviewReason == review, "%+v", r)
	}, 90*time.Second, 25*time.Millisecond)
	return r
}
