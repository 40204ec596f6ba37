package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/store"
)

// oneOrder is a shop with one reservation, whose id is 1, and the short form of write-back.
type oneOrder struct {
	*relaytest.World
	t     *testing.T
	store *store.Store
	hotel *store.Reservations
}

func newOneOrder(t *testing.T) oneOrder {
	w := relaytest.New(t)
	w.Exec("SELECT outbox.register_provider('hotel'); INSERT INTO orders VALUES ('o-1'); SELECT outbox.enqueue('hotel', 'o-1', '{}')")
	s := openStore(t, w)
	hotel, err := s.Reservations(t.Context(), "hotel", store.WriteBack{Table: "orders", ID: "id", Status: "status", Ref: "ref"})
	require.NoError(t, err)
	return oneOrder{w, t, s, hotel}
}

func (o oneOrder) addAirline() *store.Reservations {
	o.Exec("SELECT outbox.register_provider('airline')")
	airline, err := o.store.Reservations(o.t.Context(), "airline", store.WriteBack{})
	require.NoError(o.t, err)
	return airline
}

func (o oneOrder) load() *store.Row {
	row, err := o.hotel.Load(1, 0)
	require.NoError(o.t, err)
	return row
}

func (o oneOrder) change(status rules.Status, ref string) *store.Change {
	c := &store.Change{Row: o.load()}
	c.Record = c.Row.Record
	c.Record.Status, c.Record.Ref, c.Record.Version = status, ref, c.Record.Version+1
	return c
}

func (o oneOrder) written() string {
	return relaytest.Value[string](o.World, "SELECT concat_ws(' ', status, ref) FROM orders")
}

func TestOnlyTheChangeThatWasSavedIsWrittenBack(t *testing.T) {
	t.Parallel()
	for _, staleAt := range []int{0, 1} {
		o := newOneOrder(t)
		stale := o.change(rules.Rejected, "stale")
		require.NoError(t, o.hotel.Save(t.Context(), o.change(rules.Unknown, "")))
		require.Equal(t, "UNKNOWN", o.written())

		batch := make([]*store.Change, 2)
		batch[staleAt], batch[1-staleAt] = stale, o.change(rules.Confirmed, "r-1")
		errs := o.hotel.SaveTogether(batch...)
		require.ErrorIs(t, errs[staleAt], store.ErrConflict)
		require.NoError(t, errs[1-staleAt])
		require.Equal(t, "CONFIRMED r-1", o.written())
	}
}

func TestOfTwoChangesToOneReadingOneIsSavedAndWrittenBack(t *testing.T) {
	t.Parallel()
	o := newOneOrder(t)
	errs := o.hotel.SaveTogether(o.change(rules.Unknown, "r-1"), o.change(rules.Confirmed, "r-2"))
	require.ElementsMatch(t, []error{nil, store.ErrConflict}, errs)
	require.Equal(t, relaytest.Value[string](o.World, "SELECT status || ' ' || provider_ref FROM outbox.state"), o.written())
}

func TestARetryNeverWritesAStatusThatHasSinceChanged(t *testing.T) {
	t.Parallel()
	o := newOneOrder(t)
	o.Exec("DELETE FROM orders")
	require.NoError(t, o.hotel.Save(t.Context(), o.change(rules.Unknown, "")))
	older := o.load()
	require.NoError(t, o.hotel.Save(t.Context(), o.change(rules.Confirmed, "r-1")))
	o.Exec("INSERT INTO orders VALUES ('o-1')")
	o.AwaitSQL("SELECT write_back_at <= now() FROM outbox.state")

	tried, err := o.hotel.RetryAsRead(t.Context(), older)
	require.NoError(t, err)
	require.Zero(t, tried)
	require.Equal(t, "PENDING", o.written())

	tried, err = o.hotel.RetryAsRead(t.Context(), o.load())
	require.NoError(t, err)
	require.Equal(t, 1, tried)
	require.Equal(t, "CONFIRMED r-1", o.written())
}

func TestAProviderLoadsOnlyItsOwnReservations(t *testing.T) {
	t.Parallel()
	o := newOneOrder(t)
	_, err := o.addAirline().Load(o.load().ID, 0)
	require.ErrorIs(t, err, store.ErrNotFound)
}

func TestAClaimThatMeetsALockHoldsUpNoOtherProvider(t *testing.T) {
	t.Parallel()
	o := newOneOrder(t)
	airline := o.addAirline()
	o.Exec("SELECT outbox.enqueue('airline', 'f-1', '{}')")
	claim := func(reservations *store.Reservations, id int64) error {
		row, err := reservations.Load(id, 0)
		if err != nil {
			return err
		}
		c := &store.Change{Row: row, Record: row.Record, Next: rules.Next{Op: rules.Create, At: row.CreatedAt}}
		c.Record.Claim = rules.Claim{Op: rules.Create, At: row.CreatedAt}
		for err = reservations.Save(t.Context(), c); err != nil && t.Context().Err() == nil; {
			err = reservations.Save(t.Context(), c)
		}
		return err
	}

	operator := o.Begin()
	_, err := operator.Exec(t.Context(), "SELECT FROM outbox.state WHERE id = 1 FOR UPDATE")
	require.NoError(t, err)
	locked := make(chan error, 1)
	go func() { locked <- claim(o.hotel, 1) }()
	// Only save.sql, which no other provider waits for, has a write-back to speak of.
	o.AwaitSQL(`EXISTS (SELECT FROM pg_stat_activity WHERE usename = $1 AND wait_event_type = 'Lock'
	                    AND query LIKE '%what happens to the write-back%')`, o.RelayRole)
	require.NoError(t, claim(airline, 2))

	require.NoError(t, operator.Rollback(t.Context()))
	require.NoError(t, <-locked)
	require.Equal(t, 2, o.Count("SELECT count(*) FROM outbox.state WHERE claim = 'create'"))
}
