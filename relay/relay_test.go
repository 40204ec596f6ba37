package relay_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestAnEmbeddedRelayBooksEachOrderOnce(t *testing.T) {
	t.Parallel()
	for name, writeBack := range map[string]string{
		"short": "write_back: {table: orders, id: id, status: status, ref: ref}",
		"long":  "write_back: 'UPDATE orders o SET status = c.status, ref = c.provider_ref FROM changes c WHERE o.id = c.subject RETURNING c.key;'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.NewDatabase(t)
			db := pgtest.NewPool(t, url)
			require.NoError(t, schema.Migrate(t.Context(), db, "hotel"))
			_, err := db.Exec(t.Context(), `
				CREATE TABLE orders (id text PRIMARY KEY, status text, ref text);
				INSERT INTO orders SELECT 'o-' || i FROM generate_series(1, 300) i;
				SELECT outbox.enqueue('hotel', 'o-' || i, '{}', ordering_key => CASE WHEN i <= 20 THEN 'line' END)
				FROM generate_series(1, 301) i;
				SELECT outbox.cancel('hotel', 'o-100')`)
			require.NoError(t, err)

			hotel := simulator.New(t, simulator.Config{Rates: simulator.Rates{simulator.Create: {simulator.DropAfter: 0.1}}})
			routes, err := config.Parse("relay.yaml", []byte(hotel.RelayYAML(simulator.Block{
				Lookup: true, Cancel: true, Extra: "retry: {initial: 10ms}\n" + writeBack,
			})))
			require.NoError(t, err)
			worker, err := relay.New(t.Context(), relay.Options{
				DatabaseURL: url, Routes: routes, Logger: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)),
			})
			require.NoError(t, err)
			defer worker.Close()
			require.Empty(t, worker.Warnings())
			ctx, stop := context.WithCancel(t.Context())
			stopped := make(chan error)
			go func() { stopped <- worker.Run(ctx) }()
			defer func() { stop(); require.NoError(t, <-stopped) }()

			count := func(sql string) (n int) {
				assert.NoError(t, db.QueryRow(t.Context(), sql).Scan(&n))
				return n
			}
			require.Eventually(t, func() bool {
				return count("SELECT count(*) FROM orders WHERE status IN ('CONFIRMED', 'CANCELLED')") == 300 &&
					count("SELECT count(*) FROM outbox.reservations WHERE write_back_owed AND status = 'CONFIRMED'") == 1
			}, time.Minute, 20*time.Millisecond)
			require.Equal(t, 300, hotel.Stats().Bookings)
			require.Empty(t, hotel.Calls("o-100"))

			_, err = db.Exec(t.Context(), "INSERT INTO orders VALUES ('o-301')")
			require.NoError(t, err)
			require.Eventually(t, func() bool { return count("SELECT count(*) FROM outbox.reservations WHERE open") == 0 },
				time.Minute, 20*time.Millisecond)
			require.Equal(t, 300, count("SELECT count(DISTINCT ref) FROM orders WHERE status = 'CONFIRMED'"))
			require.Equal(t, 301, count("SELECT sum(entered - exited) FROM outbox.tally"))
		})
	}
}
