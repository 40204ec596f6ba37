// Package provider describes a remote API: how to build its requests and what its answers prove.
// It knows no database.
package provider

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Provider is a remote API that holds bookings. Its methods are called concurrently.
type Provider interface {
	// Contract states what the API guarantees. It is read once, at start.
	Contract() Contract
	// Prepare builds a call and does no I/O. An error means that no such call can be built for
	// this reservation: a create or cancel then goes to review, and a lookup is skipped.
	// The error's text is stored, so it must hold no secret.
	Prepare(op Operation, reservation Reservation) (Call, error)
}

// Call is a request that is ready to be sent once.
type Call struct {
	// Fingerprint is a hash of a create's key, method, URL and body, without credentials and
	// signatures. A create is repeated in doubt only while its fingerprint stays the same.
	Fingerprint uint64
	// Send makes the call at most once and returns by ctx's deadline. It reads the clock just
	// before it writes, and after sendBy it writes nothing. It reports NotSent only with proof,
	// and any other failure as Unknown.
	Send func(ctx context.Context, sendBy time.Time) Answer
}

// Reservation is what a request can be built from.
type Reservation struct {
	Key            string
	Subject        string
	IdempotencyKey string          // the key of every create
	Payload        json.RawMessage // nil once erased
	Ref            string          // empty until the provider has named the booking
	Result         json.RawMessage // nil until an answer had something to keep
	Traceparent    string          // the enqueuer's W3C trace context, or empty
	CancelRound    int             // how often a person has had a cancel started anew
}

// CancelKey returns the idempotency key for a cancel: a UUID that is the same for each repeat,
// and new after a person resumes the reservation.
func (r Reservation) CancelKey() string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte("cancel/"+strconv.Itoa(r.CancelRound)+"/"+r.IdempotencyKey)).String()
}

type (
	// Contract is what a provider is stated to guarantee.
	Contract = rules.Contract
	// Mode is what a provider does with a key that it has seen before.
	Mode = rules.Mode
	// Operation is a kind of call.
	Operation = rules.Operation
	// Answer is one call's classified result.
	Answer = rules.Answer
	// Outcome is what one call proved.
	Outcome = rules.Outcome
)

// The idempotency modes.
const (
	ModeReplay = rules.ModeReplay // gives the same answer again
	ModeReject = rules.ModeReject // refuses the duplicate
	ModeNone   = rules.ModeNone   // books again
)

// The operations.
const (
	Create = rules.Create
	Lookup = rules.Lookup
	Cancel = rules.Cancel
)

// The outcomes. One that does not belong to the call's operation counts as Unknown.
const (
	Unknown      = rules.OutcomeUnknown      // any: the call may have had an effect
	NotSent      = rules.OutcomeNotSent      // any: proved never to have left this process
	NotProcessed = rules.OutcomeNotProcessed // any: this call had no effect
	InProgress   = rules.OutcomeInProgress   // any: the provider is working on it
	Review       = rules.OutcomeReview       // any: a person must look
	Confirmed    = rules.OutcomeConfirmed    // create, lookup: the provider holds it
	Rejected     = rules.OutcomeRejected     // create, lookup: the provider refused it
	Duplicate    = rules.OutcomeDuplicate    // create: the provider has seen this key
	Absent       = rules.OutcomeAbsent       // lookup: nothing was found
	Cancelled    = rules.OutcomeCancelled    // lookup, cancel: the provider no longer holds it
	Refused      = rules.OutcomeRefused      // cancel: the provider keeps the booking
)
