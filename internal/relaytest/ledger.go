package relaytest

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// RequireLedgerAgrees checks the promises against what the provider really did: no key was booked
// twice, no status claims what is not so, and no booking is unknown here. Call it when no relay is
// about to change anything.
func (p *Provider) RequireLedgerAgrees() {
	p.w.t.Helper()
	broken := p.disagreements()
	require.Empty(p.w.t, broken[:min(len(broken), 20)], "%d disagreements with the ledger of %s", len(broken), p.Name)
}

func (p *Provider) disagreements() (broken []string) {
	p.w.t.Helper()
	bookings := map[string][]simulator.Booking{}
	for _, booking := range p.Ledger().Bookings {
		if booking.State != simulator.Rejected {
			bookings[booking.Key] = append(bookings[booking.Key], booking)
		}
	}

	var (
		key, status, ref string
		unsure           bool
	)
	rows, err := p.w.DB.Query(context.Background(), `
		SELECT key, status, coalesce(provider_ref, ''),
		       call_in_flight IS NOT NULL OR coalesce(review_reason LIKE 'unrecorded%', false)
		FROM outbox.reservations WHERE provider = $1`, p.Name)
	require.NoError(p.w.t, err)
	_, err = pgx.ForEachRow(rows, []any{&key, &status, &ref, &unsure}, func() error {
		made := bookings[key]
		delete(bookings, key)
		held := len(made) == 1 && made[0].Held()
		switch {
		case len(made) > 1:
			broken = append(broken, fmt.Sprintf("%s was booked %d times", key, len(made)))
		case unsure || status == "UNKNOWN" || status == "CANCELLING":
		case held != (status == "CONFIRMED"):
			broken = append(broken, fmt.Sprintf("%s is %s, and the provider has %+v", key, status, made))
		case held && made[0].Ref != ref:
			broken = append(broken, fmt.Sprintf("%s has the ref %q, and the provider's is %q", key, ref, made[0].Ref))
		}
		return nil
	})
	require.NoError(p.w.t, err)
	for key := range bookings {
		broken = append(broken, key+" was booked, and has no reservation")
	}
	return broken
}

// RequireOrdersAgree checks that each order has the status and ref of its newest reservation.
func (w *World) RequireOrdersAgree() {
	w.t.Helper()
	require.Empty(w.t, Value[[]string](w, `SELECT ARRAY(
		SELECT format('%s is %s %s, and its order %s %s', r.key, r.status, r.provider_ref, o.status, o.ref)
		FROM (SELECT DISTINCT ON (subject) key, subject, status, provider_ref FROM outbox.reservations ORDER BY subject, id DESC) r
		LEFT JOIN orders o ON o.id = r.subject COLLATE "default"
		WHERE (o.status, o.ref) IS DISTINCT FROM (r.status, r.provider_ref COLLATE "default") LIMIT 20)`))
}
