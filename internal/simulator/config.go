// Package simulator is a booking API over real HTTP that fails in chosen ways and keeps its own
// ledger of what it really did, against which tests, the demo and benchmarks judge the relay.
//
//	POST   /reservations?reference=KEY   create; or the payload has a "reference" field
//	GET    /reservations?reference=KEY   lookup: {"items": [{"id", "reference", "state"}]}
//	GET    /reservations/ID              lookup of one booking
//	DELETE /reservations/ID              cancel
//	GET    /ledger[?reference=KEY]       the truth, as a Ledger
//
// A call's fault is the first that is chosen by Config.Outage, Config.Hook, the payload's
// "simulate" field (a Script) and Config.Rates.
package simulator

import (
	"crypto/tls"
	"net/http"
	"slices"
	"time"
)

// Mode is what the provider does with an idempotency key that it has seen before.
type Mode string

// The idempotency modes.
const (
	Replay Mode = "replay" // gives the first answer again, a refusal too
	Reject Mode = "reject" // answers 409 if the key has booked
	None   Mode = "none"   // books again
)

// Operation is a kind of call.
type Operation string

// The operations.
const (
	Create Operation = "create"
	Lookup Operation = "lookup"
	Cancel Operation = "cancel"
)

// Fault is a way for one call to go wrong.
type Fault string

// The faults. Those that name an operation do nothing to the others.
const (
	NoFault     Fault = ""
	LateAnswer  Fault = "late_answer"  // takes effect, and answers after Delay
	LateEffect  Fault = "late_effect"  // takes effect after Delay, even if the caller has gone
	DropBefore  Fault = "drop_before"  // closes the connection, with no effect
	DropAfter   Fault = "drop_after"   // takes effect, and closes the connection
	ErrorBefore Fault = "error_before" // 500, with no effect
	ErrorAfter  Fault = "error_after"  // takes effect, and answers 500
	RateLimited Fault = "rate_limited" // 429, with no effect
	Unavailable Fault = "unavailable"  // 503, with no effect; Block maps it to not_processed
	HoldBefore  Fault = "hold_before"  // takes effect on Release, even if the caller has gone
	HoldAfter   Fault = "hold_after"   // takes effect, and answers on Release

	CachedError     Fault = "cached_error"      // create: books and answers 500, which Replay repeats
	SoldOut         Fault = "sold_out"          // create: 422, which Replay repeats
	Accepted        Fault = "accepted"          // create: 202; booked after Delay
	AcceptedSoldOut Fault = "accepted_sold_out" // create: 202; rejected after Delay
	RefuseCancel    Fault = "refuse_cancel"     // cancel: 409, which Replay repeats
)

// Faults lists every fault.
func Faults() []Fault {
	return []Fault{
		LateAnswer, LateEffect, DropBefore, DropAfter, ErrorBefore, ErrorAfter, RateLimited, Unavailable,
		HoldBefore, HoldAfter, CachedError, SoldOut, Accepted, AcceptedSoldOut, RefuseCancel,
	}
}

var faults = Faults()

// Script gives the faults of a key's first, second and later calls of each operation.
// In a payload it reads {"simulate": {"create": ["drop_after", "", "error_before"]}}.
type Script map[Operation][]Fault

// Hook returns a Config.Hook that plays the script for every key.
func (s Script) Hook() func(Request) Fault {
	return func(request Request) Fault { return s.fault(request.Operation, request.Attempt) }
}

func (s Script) fault(op Operation, attempt int) Fault {
	if attempt > len(s[op]) {
		return NoFault
	}
	return s[op][attempt-1]
}

func (s Script) valid() bool {
	for op, script := range s {
		unknown := func(fault Fault) bool { return fault != NoFault && !slices.Contains(faults, fault) }
		if !slices.Contains(operations[:], op) || slices.ContainsFunc(script, unknown) {
			return false
		}
	}
	return true
}

// Rates gives each fault's share, from 0 to 1, of an operation's calls.
type Rates map[Operation]map[Fault]float64

// Request is a call as a hook sees it.
type Request struct {
	Operation      Operation
	Key            string
	IdempotencyKey string
	Attempt        int // 1 for the key's first call of this operation
	Header         http.Header
	Payload        []byte
}

// Config describes the provider. Its zero value replays keys for ever and never fails.
type Config struct {
	Listen    string        // default: a free port on loopback
	Mode      Mode          // default: Replay
	KeyTTL    time.Duration // how long an idempotency key is remembered; default: for ever
	LookupLag time.Duration // a lookup shows the state of this long ago
	Latency   time.Duration // added to each answer
	Delay     time.Duration // how late the late faults are; default: 600 ms
	Token     string        // if set, a call without this bearer token gets 401
	Padding   int           // bytes added to each answer that describes a booking

	// Certificate, if set, has it serve HTTPS, with HTTP/2 for those who ask.
	Certificate *tls.Certificate

	Outage        bool // every call is Unavailable
	RefuseCancels bool // every cancel is refused, whatever its fault
	// Hook is called concurrently, before the call has any effect. It may block.
	Hook  func(Request) Fault
	Rates Rates
	Seed  uint64 // with the key, operation and attempt, it decides what Rates choose
}
