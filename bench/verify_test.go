package main

import (
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

func TestARunFailsUnlessOrdersAndLedgerAgree(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server, err := postgres.Start(ctx, postgres.Options{NoFsync: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	pool, err := pgxpool.New(ctx, server.URL("postgres"))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	_, err = pool.Exec(ctx, sqlFile("orders"))
	require.NoError(t, err)

	const honest = "('o-1', 'CONFIRMED', 'res_1'), ('o-2', 'CONFIRMED', 'res_2')"
	for name, c := range map[string]struct {
		booked     []string
		rows, want string
	}{
		"agreement":     {[]string{"o-1", "o-2"}, honest, ""},
		"never booked":  {[]string{"o-1"}, honest, "order o-2"},
		"booked twice":  {[]string{"o-1", "o-2", "o-2"}, honest, "order o-2"},
		"another's id":  {[]string{"o-2", "o-1"}, honest, "order o-1"},
		"an orphan":     {[]string{"o-1", "o-2", "o-3"}, honest, "the provider booked 3"},
		"a missing row": {[]string{"o-1", "o-2"}, "('o-1', 'CONFIRMED', 'res_1')", "the table has 1"},
		"a stale row":   {[]string{"o-1", "o-2"}, "('o-1', 'PENDING', 'res_1'), ('o-2', 'CONFIRMED', 'res_2')", "o-1 is PENDING"},
	} {
		provider := simulator.New(t, simulator.Config{Mode: simulator.None})
		peer := peerCmd{ProviderURL: provider.URL, client: http.DefaultClient}
		for _, order := range c.booked {
			_, err := peer.book(ctx, booking{order, []byte(smallPayload)})
			require.NoError(t, err)
		}
		_, err := pool.Exec(ctx, "TRUNCATE orders; INSERT INTO orders VALUES "+c.rows)
		require.NoError(t, err)

		err = (&trial{pool: pool, provider: provider, placed: 2, goal: "CONFIRMED"}).verify(ctx)
		if c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}

func TestTheReportGivesMediansAndJudgesTargets(t *testing.T) {
	t.Parallel()
	line := func(name string, values ...float64) row {
		r := row{label: name, contender: contenderNamed(name)}
		for _, value := range values {
			r.runs = append(r.runs, figures{{medianLatency, value}})
		}
		return r
	}
	s := scenario{targets: map[string]float64{tuned: 2, documented: 10}, limits: map[string]float64{medianLatency: 3}}
	text := result{s, []row{line(relay, 9, 2, 4), line(tuned, 5, 7), line(documented, 50)}}.markdown(nil)
	assert.Contains(t, text, "| relay | 4 (2–9) (target 3, **missed**) |")
	assert.Contains(t, text, "| tuned | 6 (5–7) | 1.50× (target 2×, **missed**) |")
	assert.Contains(t, text, "| documented | 50 | 12.50× (target 10×, met) |")
}
