package simulator

import (
	"slices"
	"time"
)

// State is what has become of a booking.
type State string

// The states.
const (
	Pending   State = "pending" // accepted with 202, and not yet decided
	Booked    State = "booked"
	Rejected  State = "rejected" // accepted with 202, and then refused
	Cancelled State = "cancelled"
)

// Booking is one effect of a create.
type Booking struct {
	Ref            string    `json:"ref"`
	Key            string    `json:"key"`
	IdempotencyKey string    `json:"idempotency_key"`
	State          State     `json:"state"`
	CreatedAt      time.Time `json:"created_at"`
	CancelledAt    time.Time `json:"cancelled_at,omitzero"`
}

// Held reports whether the provider holds the booking, or may yet.
func (b Booking) Held() bool { return b.State == Booked || b.State == Pending }

// Call is one request that arrived.
type Call struct {
	Operation      Operation `json:"operation"`
	Key            string    `json:"key"`
	IdempotencyKey string    `json:"idempotency_key"`
	Fault          Fault     `json:"fault,omitempty"`
	Status         int       `json:"status"` // 0 while under way, and for a dropped connection
	At             time.Time `json:"at"`
	EndedAt        time.Time `json:"ended_at,omitzero"`
}

// Ledger is the truth at one moment, oldest first.
type Ledger struct {
	Bookings []Booking `json:"bookings"`
	Calls    []Call    `json:"calls"`
}

// Stats are totals that are cheap to poll.
type Stats struct {
	Bookings, Calls int
	InFlight        int // calls that have arrived and not ended
	MaxInFlight     int
	Waiting         int // calls that wait for Release, their HoldAfter effect done
	FirstCallAt     time.Time
}

// Stats returns the totals so far.
func (s *Simulator) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Bookings, stats.Calls = len(s.books.bookings)-1, len(s.books.calls)-1
	if stats.Calls > 0 {
		stats.FirstCallAt = s.clock(s.books.calls[1].at)
	}
	return stats
}

// Ledger returns every booking and call.
func (s *Simulator) Ledger() Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	ledger := Ledger{make([]Booking, len(s.books.bookings)-1), make([]Call, len(s.books.calls)-1)}
	for i := range ledger.Bookings {
		ledger.Bookings[i] = s.booking(i + 1)
	}
	for i := range ledger.Calls {
		ledger.Calls[i] = s.call(i + 1)
	}
	return ledger
}

// Bookings returns all that was ever booked for a key, cancelled or not, oldest first.
func (s *Simulator) Bookings(key string) []Booking {
	s.mu.Lock()
	defer s.mu.Unlock()
	var bookings []Booking
	keyID, _ := s.books.keys.find(key)
	for id := s.books.keys.values[keyID].lastBooking; id != 0; id = s.books.bookings[id].previous {
		bookings = append(bookings, s.booking(id))
	}
	slices.Reverse(bookings)
	return bookings
}

// Held returns the bookings that the provider holds for a key.
func (s *Simulator) Held(key string) []Booking {
	return slices.DeleteFunc(s.Bookings(key), func(b Booking) bool { return !b.Held() })
}

// Calls returns a key's calls of the given operations, or of all, oldest first.
func (s *Simulator) Calls(key string, ops ...Operation) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	var calls []Call
	keyID, _ := s.books.keys.find(key)
	for id := s.books.keys.values[keyID].lastCall; id != 0; id = s.books.calls[id].previous {
		if call := s.call(id); len(ops) == 0 || slices.Contains(ops, call.Operation) {
			calls = append(calls, call)
		}
	}
	slices.Reverse(calls)
	return calls
}

func (s *Simulator) booking(id int) Booking {
	record := s.books.bookings[id]
	return Booking{
		Ref: ref(id), Key: s.books.keys.name(record.key), IdempotencyKey: s.books.memos.name(record.idempotencyKey),
		State: record.state(s.now()), CreatedAt: s.clock(record.createdAt), CancelledAt: s.clock(record.cancelledAt),
	}
}

func (s *Simulator) call(id int) Call {
	record := s.books.calls[id]
	call := Call{
		Operation: operations[record.operation], Key: s.books.keys.name(record.key),
		IdempotencyKey: s.books.memos.name(record.idempotencyKey),
		Status:         int(record.status), At: s.clock(record.at), EndedAt: s.clock(record.endedAt),
	}
	if record.fault >= 0 {
		call.Fault = faults[record.fault]
	}
	return call
}

func (s *Simulator) clock(offset time.Duration) time.Time {
	if offset == 0 {
		return time.Time{}
	}
	return s.started.Add(offset)
}
