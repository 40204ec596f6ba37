package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// story is all that the service, the relay and the provider each know about one key.
type story struct {
	wish        wish
	reservation *reservation // nil if there is none
	order       *order       // nil if there is none
	bookings    []simulator.Booking
	called      bool // the provider got a call
	refused     bool // the provider refused a create
}

// wish is what the service was told that it had committed. Its zero value is a rollback.
type wish struct {
	committed, cancelled bool
	hasDeadline          bool
	hasLookup            bool   // its provider has
	after                string // the key before it in its line
}

type reservation struct {
	Key, Status, Ref, Review, BlockedBy string
	Open                                bool
}

type order struct {
	Key, Status, Ref string
	Statuses         []string
}

// breach is a way to break a promise.
type breach string

const (
	lost        breach = "lost"
	bookedTwice breach = "booked twice"
	orphan      breach = "orphans"
	falseStatus breach = "false statuses"
	staleOrder  breach = "stale orders"
	outOfTurn   breach = "booked out of turn"
)

var breaches = []breach{lost, bookedTwice, orphan, falseStatus, staleOrder, outOfTurn}

// share counts the committed orders, and those that needed no person.
type share struct{ orders, settled int }

func (s share) percent() float64 { return 100 * float64(s.settled) / float64(max(s.orders, 1)) }

func (s share) String() string {
	return fmt.Sprintf("%d of %d (%.2f%%)", s.settled, s.orders, s.percent())
}

type findings struct {
	keys                      map[breach][]string
	withLookup, withoutLookup share
}

// stories are by key.
type stories map[string]*story

func (all stories) of(key string) *story {
	if all[key] == nil {
		all[key] = &story{}
	}
	return all[key]
}

// check judges a campaign that has come to rest.
func (all stories) check() findings {
	found := findings{keys: map[breach][]string{}}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		s := all[key]
		for kind, broken := range map[breach]bool{
			lost: all.lost(s), bookedTwice: len(s.booked()) > 1, orphan: s.orphan(),
			falseStatus: s.falseStatus(), staleOrder: s.staleOrder(), outOfTurn: all.outOfTurn(s),
		} {
			if broken {
				found.keys[kind] = append(found.keys[kind], key)
			}
		}
		if !s.wish.committed {
			continue
		}
		group := &found.withoutLookup
		if s.wish.hasLookup {
			group = &found.withLookup
		}
		group.orders++
		if s.reservation != nil && !s.reservation.Open {
			group.settled++
		}
	}
	return found
}

// booked returns what the provider ever booked, even if it was cancelled later.
func (s *story) booked() []simulator.Booking {
	return slices.DeleteFunc(slices.Clone(s.bookings), func(b simulator.Booking) bool { return b.State == simulator.Rejected })
}

// lost reports a committed order or cancel that was neither carried out nor put before a person.
func (all stories) lost(s *story) bool {
	r := s.reservation
	switch {
	case !s.wish.committed:
		return false
	case r == nil || s.order == nil:
		return true
	case r.Review != "" || r.Status == "REJECTED" || r.Status == "CANCELLED":
		return false
	case s.wish.cancelled:
		return true
	case r.Status == "PENDING":
		head := all[r.BlockedBy]
		return head == nil || head.reservation == nil || head.reservation.Review == ""
	}
	return r.Status != "CONFIRMED"
}

// orphan reports a booking that nothing here accounts for, or any trace of a rolled-back order.
func (s *story) orphan() bool {
	r := s.reservation
	if !s.wish.committed {
		return s.called || r != nil
	}
	return slices.ContainsFunc(s.bookings, func(b simulator.Booking) bool {
		return b.Held() && (r == nil || r.Review == "" && (r.Status != "CONFIRMED" || r.Ref != b.Ref))
	})
}

// falseStatus holds a reservation to its status even if it is in review.
func (s *story) falseStatus() bool {
	r := s.reservation
	if r == nil {
		return false
	}
	var named simulator.State
	for _, b := range s.booked() {
		if b.Ref == r.Ref {
			named = b.State
		}
	}
	switch r.Status {
	case "PENDING":
		return len(s.booked()) > 0
	case "CONFIRMED":
		return named != simulator.Booked
	case "CANCELLING":
		return named == "" || !s.wish.cancelled
	case "REJECTED":
		return len(s.booked()) > 0 || !s.refused
	case "CANCELLED":
		return slices.ContainsFunc(s.bookings, simulator.Booking.Held) || !s.wish.cancelled && !s.wish.hasDeadline
	}
	return false
}

// mayFollow gives the statuses that can come after those that limit them.
var mayFollow = map[string][]string{
	"CONFIRMED":  {"CANCELLING", "CANCELLED"},
	"CANCELLING": {"CONFIRMED", "CANCELLED"},
	"REJECTED":   {},
	"CANCELLED":  {},
}

// staleOrder reports an order that lacks the latest status, or that ever got an older one after a newer.
func (s *story) staleOrder() bool {
	r, o := s.reservation, s.order
	if r == nil || o == nil {
		return false
	}
	for i := 1; i < len(o.Statuses); i++ {
		if allowed, limited := mayFollow[o.Statuses[i-1]]; limited && !slices.Contains(allowed, o.Statuses[i]) {
			return true
		}
	}
	return o.Status != r.Status || o.Ref != r.Ref
}

// outOfTurn reports a booking that was made before one that stands ahead of it in its line.
func (all stories) outOfTurn(s *story) bool {
	bookedAt := func(s *story) (at time.Time) {
		for _, b := range s.bookings {
			at = cmp.Or(at, b.CreatedAt)
		}
		return at
	}
	for ahead := all[s.wish.after]; ahead != nil && len(s.bookings) > 0; ahead = all[ahead.wish.after] {
		if bookedAt(ahead).After(bookedAt(s)) {
			return true
		}
	}
	return false
}
