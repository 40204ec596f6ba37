package rules

import (
	"cmp"
	"time"
)

// Status is what is known about a reservation.
type Status string

// The statuses, each described by what is known in it.
const (
	Pending    Status = "PENDING"    // no finished attempt can have had an effect
	Unknown    Status = "UNKNOWN"    // a create may have had an effect
	Confirmed  Status = "CONFIRMED"  // the provider holds it
	Cancelling Status = "CANCELLING" // it was confirmed, and a cancel may have had an effect
	Rejected   Status = "REJECTED"   // the provider refused and holds nothing
	Cancelled  Status = "CANCELLED"  // withdrawn, expired or undone; the provider holds nothing
)

// Statuses lists every status.
func Statuses() []Status {
	return []Status{Pending, Unknown, Confirmed, Cancelling, Rejected, Cancelled}
}

// Operation is a kind of call to the provider.
type Operation string

// The operations.
const (
	Create Operation = "create"
	Lookup Operation = "lookup"
	Cancel Operation = "cancel"
)

// Outcome is what one call proved.
type Outcome string

// The outcomes. One that does not belong to the call's operation counts as OutcomeUnknown.
const (
	OutcomeUnknown      Outcome = "unknown"       // any: the call may have had an effect
	OutcomeNotSent      Outcome = "not_sent"      // any: proved never to have left this process
	OutcomeNotProcessed Outcome = "not_processed" // any: this call had no effect
	OutcomeInProgress   Outcome = "in_progress"   // any: the provider is working on it
	OutcomeReview       Outcome = "review"        // any: a person must look
	OutcomeConfirmed    Outcome = "confirmed"     // create, lookup: the provider holds it
	OutcomeRejected     Outcome = "rejected"      // create, lookup: the provider refused it
	OutcomeDuplicate    Outcome = "duplicate"     // create: the provider has seen this key
	OutcomeAbsent       Outcome = "absent"        // lookup: nothing was found
	OutcomeCancelled    Outcome = "cancelled"     // lookup, cancel: the provider no longer holds it
	OutcomeRefused      Outcome = "refused"       // cancel: the provider keeps the booking
)

// Allows reports whether a call of this operation can have the outcome.
func (op Operation) Allows(outcome Outcome) bool {
	switch outcome {
	case OutcomeUnknown, OutcomeNotSent, OutcomeNotProcessed, OutcomeInProgress, OutcomeReview:
		return true
	case OutcomeConfirmed, OutcomeRejected:
		return op != Cancel
	case OutcomeCancelled:
		return op != Create
	case OutcomeDuplicate:
		return op == Create
	case OutcomeAbsent:
		return op == Lookup
	case OutcomeRefused:
		return op == Cancel
	}
	return false
}

// Answer is one call's classified result. Its text is stored and shown, so it must hold no secret.
type Answer struct {
	Outcome    Outcome       `json:"outcome"`
	Ref        string        `json:"ref,omitempty"`         // the provider's id for the booking
	Result     string        `json:"result,omitempty"`      // a JSON object to keep, or empty
	Detail     string        `json:"detail,omitempty"`      // a few plain words on what happened
	HTTPStatus int           `json:"http_status,omitempty"` // 0 if there was no answer
	RetryAfter time.Duration `json:"retry_after,omitempty"` // the least wait that the provider asked for
	Replayed   bool          `json:"replayed,omitempty"`    // every call with this key gets this refusal
	NoRepeat   bool          `json:"no_repeat,omitempty"`   // this call must not be sent again
}

// Mode is what a provider does with a key that it has seen before.
type Mode string

// The idempotency modes.
const (
	ModeReplay Mode = "replay" // gives the same answer again
	ModeReject Mode = "reject" // refuses the duplicate
	ModeNone   Mode = "none"   // books again
)

// Contract is what a provider is stated to guarantee. Its zero value trusts nothing.
type Contract struct {
	Mode Mode
	// Window is how long the provider remembers a key.
	Window time.Duration
	// MaxLag is how long after its deadline a call may still take effect or be missing from a
	// lookup. Zero means unknown: no absence is then ever proved.
	MaxLag time.Duration
	// The time allowed for each whole call. Zero means that the provider has no such operation.
	CreateTimeout, LookupTimeout, CancelTimeout time.Duration
}

// Timeout returns the time allowed for a call, or zero if the provider has no such operation.
func (c Contract) Timeout(op Operation) time.Duration {
	switch op {
	case Create:
		return c.CreateTimeout
	case Lookup:
		return c.LookupTimeout
	case Cancel:
		return c.CancelTimeout
	}
	return 0
}

// Lag returns MaxLag, or the minute that stands in for an unknown one in everything but a proof of absence.
func (c Contract) Lag() time.Duration { return cmp.Or(c.MaxLag, time.Minute) }
