package demo

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/relay"
)

func TestCheckFailsWheneverOrdersAndLedgersDisagree(t *testing.T) {
	t.Parallel()
	d, err := Start(t.Context(), io.Discard)
	require.NoError(t, err)
	defer func() { assert.NoError(t, d.Close()) }()
	worker, err := relay.New(t.Context(), d.Options)
	require.NoError(t, err)
	defer worker.Close()
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()
	defer func() { stop(); assert.NoError(t, <-stopped) }()

	exec := func(sql string) {
		_, err := d.shop.Pool.Exec(ctx, sql)
		require.NoError(t, err)
	}
	require.NoError(t, d.Tour(ctx, 0))
	require.NoError(t, d.Check(ctx))
	exec("CREATE TABLE truth AS TABLE orders")
	for lie, want := range map[string]string{
		"DELETE FROM orders WHERE id = 'order-1'":                         "order-1 was booked, but there is no such order",
		"UPDATE orders SET reservation_id = 'x' WHERE id = 'order-1'":     `order-1 is CONFIRMED with reservation_id "x"`,
		"UPDATE orders SET status = 'CANCELLED' WHERE id = 'order-1'":     "order-1 is CANCELLED",
		"UPDATE orders SET status = 'UNKNOWN' WHERE id = 'order-3'":       "order-3 is UNKNOWN",
		"UPDATE orders SET status = 'PENDING' WHERE id = 'order-5'":       "order-5 is PENDING",
		"UPDATE orders SET status = 'CONFIRMED' WHERE id = 'order-6'":     "the provider holds nothing",
		"INSERT INTO orders (id, status) VALUES ('order-2', 'CONFIRMED')": "order-2 is CONFIRMED",
	} {
		exec(lie)
		require.ErrorContains(t, d.Check(ctx), want, lie)
		exec("TRUNCATE orders; INSERT INTO orders TABLE truth")
	}

	exec("SELECT outbox.enqueue('airline', 'order-1', '{}')")
	require.Eventually(t, func() bool { return len(d.providers[airline].Held("order-1")) == 1 }, patience, 10*time.Millisecond)
	require.ErrorContains(t, d.Check(ctx), "order-1 was booked 2 times")
}
