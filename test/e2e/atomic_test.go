package e2e

import (
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestAnOrderThatDoesNotCommitIsNeverBooked(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	hotel, naive := s.hotel(), sim.New(t, sim.Config{})
	s.Exec("CREATE TABLE order_lines (order_id text REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")
	s.StartRelay()

	for failure, fail := range map[string]func(pgx.Tx){
		"rollback": func(tx pgx.Tx) { require.NoError(t, tx.Rollback(ctx)) },
		"deferred-constraint": func(tx pgx.Tx) {
			_, err := tx.Exec(ctx, "INSERT INTO order_lines VALUES ('no such order')")
			require.NoError(t, err)
			require.ErrorContains(t, tx.Commit(ctx), "foreign key")
		},
		"killed-backend": func(tx pgx.Tx) {
			s.AwaitSQL("SELECT pg_terminate_backend($1, 60000)", tx.Conn().PgConn().PID())
			require.Error(t, tx.Commit(ctx))
		},
	} {
		tx := s.Begin()
		require.NoError(t, placeNaively(ctx, tx, naive, failure, time.Minute))
		fail(tx)
		require.Len(t, naive.Held(failure), 1, "the naive way leaves a booking with no order")

		// The relay works other orders both while the transaction is open and after it has failed.
		tx = s.Begin()
		require.NoError(t, place(ctx, tx, failure))
		hotel.Order("during-" + failure)
		hotel.AwaitStatus("during-"+failure, outbox.Confirmed)
		fail(tx)
		hotel.Order("after-" + failure)
		s.AwaitSettled()
		require.Empty(t, hotel.Calls(failure))
		require.Zero(t, s.Count("SELECT count(*) FROM orders WHERE id = $1", failure))
	}
	require.Equal(t, 6, hotel.Stats().Bookings)
}

func TestExactlyTheCommittedEnqueuesAreBookedAtEachIsolationLevel(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	hotel := s.hotel("write_back: SELECT FROM changes") // the separate enqueues have no order
	s.StartRelay()

	var committed []string
	for _, level := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable} {
		begin := func() pgx.Tx {
			tx, err := s.DB.BeginTx(ctx, pgx.TxOptions{IsoLevel: level})
			require.NoError(t, err)
			return tx
		}
		enqueue := func(tx pgx.Tx, key string, commits bool) {
			key = string(level) + ", " + key
			_, err := outbox.Enqueue(ctx, tx, outbox.Request{Provider: "hotel", Key: key, Payload: "{}"})
			require.NoError(t, err)
			if commits {
				committed = append(committed, key)
			}
		}
		for outcome, commits := range map[string]bool{"commit": true, "rollback": false} {
			caller := begin()
			enqueue(caller, outcome+", the caller's", commits)

			separate := begin()
			enqueue(separate, outcome+", separate", true)
			require.NoError(t, separate.Commit(ctx))

			savepoint, err := caller.Begin(ctx)
			require.NoError(t, err)
			enqueue(savepoint, outcome+", savepoint rolled back", false)
			require.NoError(t, savepoint.Rollback(ctx))

			savepoint, err = caller.Begin(ctx)
			require.NoError(t, err)
			enqueue(savepoint, outcome+", savepoint released", commits)
			require.NoError(t, savepoint.Commit(ctx))

			if commits {
				require.NoError(t, caller.Commit(ctx))
			} else {
				require.NoError(t, caller.Rollback(ctx))
			}
		}
	}
	s.AwaitSettled()
	var booked []string
	for _, booking := range hotel.Ledger().Bookings {
		booked = append(booked, booking.Key)
	}
	require.Len(t, committed, 12)
	require.ElementsMatch(t, committed, booked)
}

func TestOneKeyFromFiftySessionsIsOneBooking(t *testing.T) {
	t.Parallel()
	s, ctx := newShop(t), t.Context()
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: time.Minute})
	s.Exec("INSERT INTO orders VALUES ('o-1')")
	s.StartRelay()
	request := outbox.Request{Provider: "hotel", Key: "o-1", Payload: `{"room": 12}`}

	// All fifty wait for a first enqueue, whose rollback lets them go at once.
	first := s.Begin()
	_, err := outbox.Enqueue(ctx, first, request)
	require.NoError(t, err)
	var sessions sync.WaitGroup
	for range 50 {
		session := pgtest.NewPool(t, s.URL)
		sessions.Go(func() {
			defer session.Close()
			_, err := outbox.Enqueue(ctx, session, request)
			assert.NoError(t, err)
		})
	}
	s.AwaitSQL("SELECT count(*) = 50 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'")
	require.NoError(t, first.Rollback(ctx))
	sessions.Wait()
	s.AwaitSettled()

	status, err := outbox.Enqueue(ctx, s.DB, request)
	require.NoError(t, err)
	require.Equal(t, outbox.Confirmed, status)
	request.Payload = `{"room": 13}`
	_, err = outbox.Enqueue(ctx, s.DB, request)
	require.ErrorIs(t, err, outbox.ErrConflict)
	s.AwaitSettled()
	require.Equal(t, 1, s.Count("SELECT count(*) FROM outbox.reservations"))
	require.Len(t, hotel.Calls("o-1"), 1)
}
