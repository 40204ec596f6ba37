package chaos

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

func bookedOnce(at time.Time) *story {
	return &story{
		wish:        wish{committed: true, hasLookup: true},
		reservation: &reservation{Status: "CONFIRMED", Ref: "r1"},
		order:       &order{Status: "CONFIRMED", Ref: "r1", Statuses: []string{"UNKNOWN", "CONFIRMED"}},
		bookings:    []simulator.Booking{{Ref: "r1", State: simulator.Booked, CreatedAt: at}},
		called:      true,
	}
}

func (s *story) says(status string) { s.reservation.Status, s.order.Status = status, status }

func TestTheCheckerFindsEachBreach(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		spoil func(s *story)
		want  []breach
	}{
		"nothing wrong":       {func(*story) {}, nil},
		"in doubt, in review": {func(s *story) { s.says("UNKNOWN"); s.reservation.Review = "unresolved" }, nil},

		"no reservation":   {func(s *story) { s.reservation, s.bookings = nil, nil }, []breach{lost}},
		"never worked":     {func(s *story) { s.says("PENDING"); s.bookings = nil }, []breach{lost}},
		"cancel forgotten": {func(s *story) { s.wish.cancelled = true }, []breach{lost}},
		"waits for nothing": {func(s *story) {
			s.says("PENDING")
			s.bookings, s.reservation.BlockedBy = nil, "first"
		}, []breach{lost}},
		"left in doubt": {func(s *story) { s.says("UNKNOWN") }, []breach{lost, orphan}},

		"second booking": {func(s *story) {
			s.bookings = append(s.bookings, simulator.Booking{Ref: "r2", State: simulator.Booked})
		}, []breach{bookedTwice, orphan}},
		"second booking, undone": {func(s *story) {
			s.bookings = append(s.bookings, simulator.Booking{Ref: "r2", State: simulator.Cancelled})
		}, []breach{bookedTwice}},
		"rolled back, yet sent": {func(s *story) { *s = story{called: true} }, []breach{orphan}},

		"confirmed, not held":   {func(s *story) { s.bookings[0].State = simulator.Cancelled }, []breach{falseStatus}},
		"confirmed, wrong ref":  {func(s *story) { s.bookings[0].Ref = "r2" }, []breach{falseStatus, orphan}},
		"rejected, yet held":    {func(s *story) { s.says("REJECTED"); s.refused = true }, []breach{falseStatus, orphan}},
		"rejected, not refused": {func(s *story) { s.says("REJECTED"); s.bookings = nil }, []breach{falseStatus}},
		"cancelled, yet held":   {func(s *story) { s.says("CANCELLED"); s.wish.cancelled = true }, []breach{falseStatus, orphan}},
		"cancelled, not asked":  {func(s *story) { s.says("CANCELLED"); s.bookings = nil }, []breach{falseStatus}},
		"pending, yet held":     {func(s *story) { s.says("PENDING"); s.reservation.Review = "overdue" }, []breach{falseStatus}},

		"old status":        {func(s *story) { s.order.Status = "UNKNOWN" }, []breach{staleOrder}},
		"no ref":            {func(s *story) { s.order.Ref = "" }, []breach{staleOrder}},
		"older after newer": {func(s *story) { s.order.Statuses = []string{"CONFIRMED", "UNKNOWN", "CONFIRMED"} }, []breach{staleOrder}},

		"jumped the line": {func(s *story) { s.bookings[0].CreatedAt = time.Unix(1, 0) }, []breach{outOfTurn}},
	} {
		all := stories{"first": bookedOnce(time.Unix(2, 0)), "second": bookedOnce(time.Unix(3, 0))}
		all["second"].wish.after = "first"
		test.spoil(all["second"])
		assert.ElementsMatch(t, test.want, slices.Collect(maps.Keys(all.check().keys)), name)
	}
}

func TestTheCheckerCountsReviewsAsUnsettled(t *testing.T) {
	t.Parallel()
	all := stories{"settled": bookedOnce(time.Time{}), "review": bookedOnce(time.Time{}), "rolled back": {}}
	all["review"].reservation.Review, all["review"].reservation.Open = "cancel_refused", true
	assert.Equal(t, "1 of 2 (50.00%)", all.check().withLookup.String())
}
