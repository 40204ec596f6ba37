// Package probe tests a provider's sandbox against the contract that its configuration claims.
// It makes real bookings, and cancels them.
package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/outbox-relay/outbox-relay/provider"
)

const callsAtOnce = 4

// Verdict is what one check showed.
type Verdict string

// The verdicts.
const (
	Passed   Verdict = "ok"
	Failed   Verdict = "FAILED"
	Unproved Verdict = "unproved" // the check does not apply, or its answers show nothing
)

// Finding is the result of one check.
type Finding struct {
	Check   string
	Verdict Verdict
	Detail  string
}

// Options says what to book.
type Options struct {
	// Payload is one that the sandbox books, and OtherPayload another.
	Payload, OtherPayload json.RawMessage
	// Wait is how long to poll for what is in progress, or missing from a lookup.
	Wait time.Duration
}

// Run makes each check and reports its finding. It cancels what it booked even after ctx ends.
func Run(ctx context.Context, p provider.Provider, options Options, report func(Finding)) {
	s := &session{provider: p, contract: p.Contract(), options: options}
	s.first = s.newReservation()
	for i, check := range []struct {
		name string
		run  func(context.Context) (Verdict, string)
	}{
		{"create", s.create},
		{"lookup", s.lookUp},
		{"lookup of an unused key", s.lookUpUnused},
		{"same key again", s.repeat},
		{"same key at once", s.race},
		{"same key, another body", s.otherBody},
	} {
		verdict, detail := check.run(ctx)
		if ctx.Err() != nil {
			report(Finding{check.name, Failed, "interrupted"})
			break
		}
		report(Finding{check.name, verdict, detail})
		if i == 0 && verdict != Passed {
			break
		}
	}
	s.cleanUp(context.WithoutCancel(ctx), report)
}

func (s *session) create(ctx context.Context) (Verdict, string) {
	answer := s.book(ctx, s.first)
	if answer.Outcome != provider.Confirmed {
		return Failed, describe(answer)
	}
	s.firstRef = answer.Ref
	return Passed, describe(answer)
}

// lookUp asks as the relay does after a lost answer: without the ref.
func (s *session) lookUp(ctx context.Context) (Verdict, string) {
	if s.contract.LookupTimeout == 0 {
		return Unproved, "there is no lookup"
	}
	if _, err := s.provider.Prepare(provider.Lookup, s.first); err != nil {
		return Unproved, "it cannot find a booking whose answer was lost: " + err.Error()
	}
	var missingAt time.Time
	start := time.Now()
	answer := s.poll(ctx, provider.Lookup, s.first, func(answer provider.Answer, sentAt time.Time) bool {
		if answer.Outcome == provider.Absent {
			missingAt = sentAt
		}
		return answer.Outcome == provider.Absent || isPending(answer)
	})
	switch lag := missingAt.Sub(start); {
	case s.contract.MaxLag > 0 && lag > s.contract.MaxLag:
		return Failed, fmt.Sprintf("the booking was missing after %s, so max_lag: %s could lead to a second one", lag.Round(time.Millisecond), s.contract.MaxLag)
	case answer.Outcome == provider.Absent:
		return Failed, fmt.Sprintf("the booking was still missing after %s: correct the lookup, or wait longer", s.options.Wait)
	case answer.Outcome != provider.Confirmed || answer.Ref != s.firstRef:
		return Failed, fmt.Sprintf("expected confirmed as %s, but got %s", s.firstRef, describe(answer))
	}
	return Passed, fmt.Sprintf("found after %s", time.Since(start).Round(time.Millisecond))
}

func (s *session) lookUpUnused(ctx context.Context) (Verdict, string) {
	unused := s.newReservation()
	if _, err := s.provider.Prepare(provider.Lookup, unused); err != nil || s.contract.LookupTimeout == 0 {
		return Unproved, "there is no lookup by key"
	}
	answer := s.call(ctx, provider.Lookup, unused)
	switch answer.Outcome {
	case provider.Absent:
		return Passed, describe(answer)
	case provider.Unknown, provider.NotProcessed, provider.NotSent:
		return Unproved, "no rule says absent: " + describe(answer)
	default:
		return Failed, "the lookup finds bookings of other keys: " + describe(answer)
	}
}

const promisesNothing = "idempotency mode none promises nothing"

func (s *session) repeat(ctx context.Context) (Verdict, string) {
	if s.contract.Mode == provider.ModeNone {
		return Unproved, promisesNothing
	}
	answer := s.book(ctx, s.first)
	verdict, detail := s.once(s.first, answer)
	want := provider.Confirmed
	if s.contract.Mode == provider.ModeReject {
		want = provider.Duplicate
	}
	if verdict != Failed && answer.Outcome != want {
		return Failed, fmt.Sprintf("idempotency mode %s expects %s, but got %s", s.contract.Mode, want, describe(answer))
	}
	return verdict, detail
}

func (s *session) race(ctx context.Context) (Verdict, string) {
	if s.contract.Mode == provider.ModeNone {
		return Unproved, promisesNothing
	}
	r, answers := s.newReservation(), make([]provider.Answer, callsAtOnce)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() { answers[i] = s.book(ctx, r) })
	}
	calls.Wait()
	confirmed := slices.IndexFunc(answers, func(a provider.Answer) bool { return a.Outcome == provider.Confirmed })
	if confirmed < 0 && len(s.bookings(r)) < 2 {
		return Unproved, "none was confirmed; the payload may book only once: " + describe(answers[0])
	}
	for _, answer := range answers {
		if answer.Outcome == provider.Rejected && answer.Replayed {
			return Failed, "the key was booked, yet a rule says that every call with it is refused: " + describe(answer)
		}
	}
	return s.once(r, answers[max(confirmed, 0)])
}

func (s *session) otherBody(ctx context.Context) (Verdict, string) {
	if s.contract.Mode == provider.ModeNone {
		return Unproved, promisesNothing
	}
	other := s.first
	other.Payload = s.options.OtherPayload
	original, _ := s.provider.Prepare(provider.Create, s.first)
	if changed, err := s.provider.Prepare(provider.Create, other); err != nil || changed.Fingerprint == original.Fingerprint {
		return Unproved, "the other payload makes no other request"
	}
	return s.once(s.first, s.call(ctx, provider.Create, other))
}

// once judges whether a key has made one booking.
func (s *session) once(r provider.Reservation, answer provider.Answer) (Verdict, string) {
	switch refs := s.bookings(r); {
	case len(refs) > 1:
		return Failed, fmt.Sprintf("the provider ignores the key, which booked %q: check where the key goes, or set idempotency mode none", refs)
	case answer.Outcome == provider.Confirmed && answer.Ref == "":
		return Unproved, "without a ref, one booking cannot be told from two"
	case answer.Outcome == provider.NotSent, answer.HTTPStatus == 0 && answer.Outcome == provider.Unknown:
		return Unproved, describe(answer)
	}
	return Passed, describe(answer)
}

func describe(answer provider.Answer) string {
	text := string(answer.Outcome)
	if answer.Ref != "" {
		text += " as " + answer.Ref
	}
	if answer.Detail != "" {
		text += " (" + answer.Detail + ")"
	}
	return text
}
