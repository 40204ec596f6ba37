package simulator

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

var operations = [...]Operation{Create, Lookup, Cancel}

// books is the provider's state. Times are offsets from the simulator's start, and records refer
// to each other by index, with 0 for none.
type books struct {
	keys     *table[keyRecord]
	memos    *table[memo] // by idempotency key
	bookings []bookingRecord
	calls    []callRecord
	scripts  map[int]Script
}

type keyRecord struct {
	lastCall, lastBooking int
	attempts              [len(operations)]int32
}

// memo is the answer that is remembered under an idempotency key.
type memo struct {
	at      time.Duration
	request uint64 // a hash of the key and payload
	booking int
	status  int
}

type bookingRecord struct {
	key, idempotencyKey, previous   int
	createdAt, readyAt, cancelledAt time.Duration
	soldOut                         bool
}

type callRecord struct {
	key, idempotencyKey, previous int
	at, endedAt                   time.Duration
	status                        int16
	operation, fault              int8 // indexes of operations and faults; -1 is NoFault
}

// answer is a status with either an error's code or bookings to show.
type answer struct {
	status int
	code   string
	items  []item
	list   bool
}

type item struct {
	id    int
	state State
}

func refusal(status int, code string) answer { return answer{status: status, code: code} }

var (
	serverError = refusal(http.StatusInternalServerError, "internal")
	soldOut     = refusal(http.StatusUnprocessableEntity, "sold_out")
	notFound    = refusal(http.StatusNotFound, "not_found")
)

func ref(booking int) string { return "res_" + strconv.Itoa(booking) }

func (b *books) bookingOf(ref string) int {
	digits, ok := strings.CutPrefix(ref, "res_")
	if id, err := strconv.Atoi(digits); ok && err == nil && id > 0 && id < len(b.bookings) {
		return id
	}
	return 0
}

func (r bookingRecord) state(at time.Duration) State {
	switch {
	case r.cancelledAt != 0 && r.cancelledAt <= at:
		return Cancelled
	case at < r.readyAt:
		return Pending
	case r.soldOut:
		return Rejected
	}
	return Booked
}

// remembered returns the call's memo, if the provider honours one.
func (b *books) remembered(c *call, now time.Duration) (memo, bool) {
	m := b.memos.values[c.idempotencyID]
	expired := c.config.KeyTTL != 0 && now-m.at >= c.config.KeyTTL
	return m, m.status != 0 && c.IdempotencyKey != "" && c.config.Mode != None && !expired
}

func (b *books) create(c *call, now time.Duration) answer {
	m, seen := b.remembered(c, now)
	switch {
	case seen && c.config.Mode == Reject && m.booking != 0:
		return refusal(http.StatusConflict, "duplicate")
	case seen && c.config.Mode == Replay && m.request != c.hash:
		return refusal(http.StatusUnprocessableEntity, "key_reused")
	case !seen || c.config.Mode == Reject:
		m = b.book(c, now)
		b.memos.values[c.idempotencyID] = m
	}
	booking := b.bookings[m.booking]
	switch {
	case m.status == serverError.status:
		return serverError
	case now < booking.readyAt:
		return answer{status: http.StatusAccepted, items: []item{{m.booking, Pending}}}
	case m.booking == 0 || booking.soldOut:
		return soldOut
	}
	// As real APIs do, a replay says "booked" even of what has been cancelled since.
	return answer{status: http.StatusCreated, items: []item{{m.booking, Booked}}}
}

func (b *books) book(c *call, now time.Duration) memo {
	if c.fault == SoldOut {
		return memo{at: now, request: c.hash, status: soldOut.status}
	}
	m := memo{at: now, request: c.hash, booking: len(b.bookings), status: http.StatusCreated}
	key := &b.keys.values[c.keyID]
	booking := bookingRecord{
		key: c.keyID, idempotencyKey: c.idempotencyID, previous: key.lastBooking,
		createdAt: now, readyAt: now, soldOut: c.fault == AcceptedSoldOut,
	}
	if c.fault == Accepted || c.fault == AcceptedSoldOut {
		booking.readyAt += c.config.Delay
	}
	if c.fault == CachedError {
		m.status = serverError.status
	}
	key.lastBooking = m.booking
	b.bookings = append(b.bookings, booking)
	return m
}

func (b *books) lookup(c *call, now time.Duration) answer {
	asOf := now - c.config.LookupLag
	found := answer{status: http.StatusOK, list: c.ref == ""}
	for id := b.keys.values[c.keyID].lastBooking; id != 0; id = b.bookings[id].previous {
		if b.bookings[id].createdAt <= asOf && (found.list || id == c.booking) {
			found.items = append(found.items, item{id, b.bookings[id].state(asOf)})
		}
	}
	if !found.list && len(found.items) == 0 {
		return notFound
	}
	return found
}

func (b *books) cancel(c *call, now time.Duration) answer {
	if c.booking == 0 {
		return notFound
	}
	booking := &b.bookings[c.booking]
	switch booking.state(now) {
	case Pending:
		return refusal(http.StatusConflict, "pending")
	case Booked:
		m, seen := b.remembered(c, now)
		refusedBefore := seen && c.config.Mode == Replay && m.status == http.StatusConflict
		if refusedBefore || c.fault == RefuseCancel || c.config.RefuseCancels {
			if !seen {
				b.memos.values[c.idempotencyID] = memo{at: now, status: http.StatusConflict}
			}
			return refusal(http.StatusConflict, "not_cancellable")
		}
		booking.cancelledAt = now
	case Cancelled, Rejected:
	}
	return answer{status: http.StatusNoContent}
}
