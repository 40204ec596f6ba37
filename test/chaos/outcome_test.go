package chaos

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// busySQL counts what the relay has yet to do by itself. Whatever waits behind a review is not among it.
const busySQL = `
	SELECT (SELECT count(*) FROM outbox.request) + count(*) FROM outbox.reservations r
	WHERE open AND (write_back_owed OR call_in_flight IS NOT NULL OR next_attempt_at IS NOT NULL
	                OR review_reason IS NULL AND blocked_by IS NULL)`

// comeToRest waits until nothing more will happen without a person.
func (c *campaign) comeToRest() {
	for _, p := range c.providers {
		p.Configure(func(config *simulator.Config) { config.Rates = nil })
	}
	c.service.Reset()
	least, progressed := -1, time.Now()
	for least != 0 {
		time.Sleep(500 * time.Millisecond)
		var busy int
		require.NoError(c.t, c.service.QueryRow(c.t.Context(), busySQL).Scan(&busy))
		for _, p := range c.providers {
			busy += p.Stats().InFlight
		}
		if least < 0 || busy < least {
			least, progressed = busy, time.Now()
		} else if time.Since(progressed) > restPatience {
			c.t.Errorf("%d reservations do not come to rest", busy)
			return
		}
	}
}

func (c *campaign) bookings() (total int) {
	for _, p := range c.providers {
		total += p.Stats().Bookings
	}
	return total
}

func query[T any](c *campaign, scan pgx.RowToFunc[T], sql string, args ...any) []T {
	rows, err := c.service.Query(c.t.Context(), sql, args...)
	require.NoError(c.t, err)
	values, err := pgx.CollectRows(rows, scan)
	require.NoError(c.t, err)
	return values
}

// stories gathers what each party knows.
func (c *campaign) stories() stories {
	all := stories{}
	for _, p := range c.producers {
		for key, wish := range p.wishes {
			all.of(key).wish = wish
		}
	}
	for _, p := range c.providers {
		p.tell(all)
	}
	for _, r := range query(c, pgx.RowToAddrOfStructByPos[reservation], `
		SELECT key, status, coalesce(provider_ref, ''), coalesce(review_reason, ''), coalesce(blocked_by, ''), open
		FROM outbox.reservations`) {
		all.of(r.Key).reservation = r
	}
	for _, o := range query(c, pgx.RowToAddrOfStructByPos[order], "SELECT id, status, coalesce(ref, ''), statuses FROM orders") {
		all.of(o.Key).order = o
	}
	return all
}

// summary shows how the reservations ended, and that the faults met calls in flight.
func (c *campaign) summary() string {
	return query(c, pgx.RowTo[string], `
		SELECT format(E'the reservations ended as:\n%s\n%s calls had an unknown outcome, %s of them as a replica was lost; %s answers came late',
			(SELECT string_agg(format('%7s %s', n, ending), E'\n' ORDER BY n DESC)
			 FROM (SELECT concat_ws(' ', status, 'in review: ' || review_reason, CASE WHEN blocked_by IS NOT NULL THEN 'behind a review' END) AS ending,
			              count(*) AS n FROM outbox.reservations GROUP BY 1) endings),
			count(*) FILTER (WHERE outcome = 'unknown'), count(*) FILTER (WHERE detail LIKE 'the replica stopped%'),
			count(*) FILTER (WHERE operation = 'late_answer'))
		FROM outbox.event`)[0]
}

func (c *campaign) describe(key string, s *story) string {
	text := fmt.Sprintf("%s\nwish %+v\nreservation %+v\norder %+v\nbookings %+v", key, s.wish, s.reservation, s.order, s.bookings)
	for _, line := range query(c, pgx.RowTo[string], `
		SELECT concat_ws(' ', to_char(at AT TIME ZONE 'UTC', 'HH24:MI:SS.MS'), provider, operation, outcome, detail)
		FROM outbox.history WHERE key = $1 ORDER BY seq LIMIT 40`, key) {
		text += "\n  relay:    " + line
	}
	for _, p := range c.providers {
		for _, call := range p.Calls(key) {
			text += fmt.Sprintf("\n  provider: %s %s %d %s", call.At.UTC().Format("15:04:05.000"), call.Operation, call.Status, call.Fault)
		}
	}
	return text
}
