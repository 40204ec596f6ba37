package outbox_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestGetShowsTheStateAndTheRequestsMade(t *testing.T) {
	withEachDriver(t, func(t *testing.T, c client) {
		ctx := t.Context()
		enqueue(t, c, "o-1")
		fresh, err := outbox.Get(ctx, c, "hotel", "o-1")
		require.NoError(t, err)
		assert.Nil(t, fresh.Result)
		assert.Zero(t, fresh.SettledAt)
		assert.WithinDuration(t, time.Now(), fresh.CreatedAt, time.Hour)

		set(t, c.admin, "o-1", `status = 'CONFIRMED', version = 3, provider_ref = 'r', result = '{"price": 1}', reason = 'why',
			review_reason = 'cancel_refused', attempts = 2, settled_at = '2030-01-01Z', write_back_at = now()`)
		status, err := outbox.Resolve(ctx, c, "hotel", "o-1", outbox.Resolution{Verdict: outbox.VerdictConfirmed, Note: "seen", ProviderRef: "r2"})
		require.NoError(t, err)
		assert.Equal(t, outbox.Confirmed, status)
		status, err = outbox.Cancel(ctx, c, "hotel", "o-1", "changed plans")
		require.NoError(t, err)
		assert.Equal(t, outbox.Confirmed, status)
		assert.Equal(t, "resolve seen confirmed r2, cancel changed plans", text(t, c, `
			SELECT string_agg(concat_ws(' ', kind, note, details ->> 'verdict', details ->> 'ref'), ', ' ORDER BY id) FROM outbox.request`))

		got, err := outbox.Get(ctx, c, "hotel", "o-1")
		require.NoError(t, err)
		got.SettledAt = got.SettledAt.UTC()
		assert.Equal(t, outbox.Reservation{
			Provider: "hotel", Key: "o-1", Subject: "o-1", Status: outbox.Confirmed, Version: 3, ProviderRef: "r",
			Result: json.RawMessage(`{"price": 1}`), Reason: "why", ReviewReason: "cancel_refused",
			IdempotencyKey: fresh.IdempotencyKey, Attempts: 2, CreatedAt: fresh.CreatedAt,
			SettledAt: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), CancelRequested: true, RequestWaiting: true, WriteBackOwed: true,
			Explanation: "The provider refused to cancel it. (why)", NextStep: "The relay will apply the request that is waiting.",
		}, got)
	})
}

// watched calls a function before each query.
type watched struct {
	outbox.DB
	before func()
}

func (w watched) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	w.before()
	return w.DB.QueryRow(ctx, query, args...)
}

func TestWaitEndsWithTheAnswerAndNotBefore(t *testing.T) {
	t.Parallel()
	pool := installed(t)
	const cancel = "SELECT outbox.cancel('hotel', $1)"
	const applied = "DELETE FROM outbox.request WHERE reservation_id = outbox.find('hotel', $1)"
	type moment struct{ state, statement string }
	for key, story := range map[string][]moment{
		"booked":  {{state: "status = 'PENDING'"}, {state: "status = 'UNKNOWN'"}, {state: "status = 'CONFIRMED'"}},
		"refused": {{state: "status = 'PENDING'"}, {state: "status = 'REJECTED'"}},
		"review":  {{state: "status = 'UNKNOWN'"}, {state: "review_reason = 'unresolved'"}},
		"undone": {
			{"status = 'CONFIRMED'", cancel},
			{"cancel_requested = true", applied},
			{state: "status = 'CANCELLING'"},
			{state: "status = 'CANCELLED'"},
		},
		"resolved": {
			{"status = 'UNKNOWN', review_reason = 'unresolved'", "SELECT outbox.resolve('hotel', $1, 'confirmed', 'seen')"},
			{"status = 'CONFIRMED', review_reason = NULL", applied},
		},
	} {
		enqueue(t, pool, key)
		got, err := outbox.Wait(t.Context(), watched{pool, func() {
			require.NotEmpty(t, story, "%s: it polled after the answer", key)
			set(t, pool, key, story[0].state)
			if story[0].statement != "" {
				_, err := pool.Exec(t.Context(), story[0].statement, key)
				require.NoError(t, err)
			}
			story = story[1:]
		}}, "hotel", key, time.Hour)
		require.NoError(t, err)
		assert.Empty(t, story, "%s: it returned before the answer", key)
		assert.Equal(t, key != "review", got.Settled(), key)
	}
}

func TestWaitGivesUpWithoutAnErrorButObeysItsContext(t *testing.T) {
	t.Parallel()
	pool := installed(t)
	enqueue(t, pool, "o-1")
	for _, patience := range []time.Duration{0, 50 * time.Millisecond} {
		start := time.Now()
		got, err := outbox.Wait(t.Context(), pool, "hotel", "o-1", patience)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(start), patience)
		assert.Equal(t, outbox.Pending, got.Status)
		assert.False(t, got.Settled())
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := outbox.Wait(ctx, pool, "hotel", "o-1", time.Hour)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestExamplesRun(t *testing.T) {
	pool = installed(t)
	_, err := pool.Exec(t.Context(), "CREATE TABLE orders (id text PRIMARY KEY, status text)")
	require.NoError(t, err)
	ExampleEnqueue()
	ExampleSQL()
	ExampleEnqueueBatch()
	ExampleCancel()
	set(t, pool, "o-1", "status = 'CONFIRMED'")
	ExampleWait()
	assert.Equal(t, "o-1 o-2 o-3/out o-3/back", keys(t, pool))
	assert.Equal(t, "o-2", text(t, pool, "SELECT key FROM outbox.reservations WHERE cancel_requested"))
}
