// Package rules decides what happens to a reservation. It does no I/O: even the time is an input.
//
// A reservation is in doubt from the moment a create is claimed until proof arrives. It is quiet
// once the provider's MaxLag has passed since the deadline of every create and cancel that may
// have been sent. docs/guarantees.md states the rules for users, and testdata has a transcript of each.
package rules

import "time"

// Decision is the result of one event.
type Decision struct {
	Record Record
	Next   Next
	// Notes are what the history should say beyond the event itself.
	Notes []Note
	// Dropped says that a verdict was not applied.
	Dropped bool
}

// Next is when the reservation next needs its job. A zero At means that only an event from
// outside can move it. An empty Op means that At is a timer and no call is due then.
type Next struct {
	Op Operation
	At time.Time
}

// Due reports whether the next step is a call that can be made now.
func (n Next) Due(now time.Time) bool {
	return n.Op != "" && !n.At.After(now)
}

// Note is a line for the history.
type Note struct {
	Operation string
	Outcome   string
	Detail    string
}

// Decide applies an event to a record and plans the next step. Jitter, in [0, 1), spreads retries.
// Only Answered, Tick, Wake, JobEnded and Restored may be given a record with a claim.
func Decide(policy *Policy, record Record, event Event, now time.Time, jitter float64) Decision {
	s := step{Record: record, policy: policy, now: now, jitter: jitter}
	dispatch(event, &s)
	next := s.plan()

	if s.Review != "" && s.Review != record.Review {
		s.note("review", string(s.Review), "")
	}
	if s.Status != record.Status || s.Ref != record.Ref || s.Result != record.Result || s.Review != record.Review {
		s.Version++
	}
	switch {
	case !s.finished():
		s.SettledAt = time.Time{}
	case s.SettledAt.IsZero() || s.Status != record.Status:
		s.SettledAt = now
	}
	return Decision{Record: s.Record, Next: next, Notes: s.notes, Dropped: s.dropped}
}

// step is a record while one event is applied to it.
type step struct {
	Record
	policy  *Policy
	now     time.Time
	jitter  float64
	notes   []Note
	dropped bool
}

func (s *step) note(operation, outcome, detail string) {
	s.notes = append(s.notes, Note{Operation: operation, Outcome: outcome, Detail: detail})
}

func (Tick) apply(*step) {}

// The job is the alarm clock, so a job that is run early by hand ends the backoff. Waits that
// safety needs are worked out anew by plan.
func (Wake) apply(s *step) {
	s.abandonClaim()
	s.Facts.NotBefore = time.Time{}
}

func (e JobEnded) apply(s *step) {
	s.abandonClaim()
	s.Facts.NotBefore = time.Time{}
	if e.Removed && s.Review == "" && !s.finished() {
		s.Review = ReviewJobLost
	}
}

func (e Ready) apply(s *step) {
	if next := s.plan(); next.Op != e.Op || !next.Due(s.now) {
		return
	}
	if e.Op == Create && s.Status == Unknown && e.Fingerprint != s.Facts.Fingerprint {
		s.Facts.Changed = true
		return
	}
	s.Claim = Claim{Op: e.Op, At: s.now, Deadline: s.now.Add(s.policy.Timeout(e.Op)), Fingerprint: e.Fingerprint}
	if e.Op == Lookup {
		return
	}
	s.Attempts++
	s.LastAttemptAt = s.now
	if e.Op == Cancel {
		// A cancel is only planned once repeated creates have landed.
		s.Status, s.Facts.Repeated = Cancelling, false
	}
}

func (e Unbuildable) apply(s *step) {
	s.note(string(e.Op), "unbuildable", e.Cause)
	switch {
	case e.Op == Lookup:
		s.Facts.NoLookup = true
	case e.Op == Create && s.Status == Unknown:
		s.Facts.Changed = true
	default:
		s.Review, s.Reason = ReviewInvalidRequest, e.Cause
	}
}

// abandonClaim counts a claim that never settled as a call with an unknown outcome.
func (s *step) abandonClaim() {
	if s.Claim.Op == "" {
		return
	}
	const detail = "the replica stopped before it recorded an answer"
	s.note(string(s.Claim.Op), string(OutcomeUnknown), detail)
	Answered{Answer{Outcome: OutcomeUnknown, Detail: detail}}.apply(s)
}

// become moves to a status on proof, which also answers any question put to a person.
func (s *step) become(status Status, reason string) {
	s.Status, s.Reason, s.Review = status, reason, ""
}

func (s *step) confirm(ref, result string) {
	s.Facts = Facts{
		Repeated: s.Facts.Repeated, CancelReason: s.Facts.CancelReason, CancelRound: s.Facts.CancelRound,
		// Finding a booking says nothing about a cancel that a restore has lost.
		CancelInDoubt: s.Facts.CancelInDoubt && s.Status == Unknown,
	}
	s.become(Confirmed, "")
	s.learn(ref, result)
	s.OpenSince = s.now
	if s.policy.CancelOnDeadline && s.expired() && !s.CancelRequested {
		s.CancelRequested, s.Facts.CancelReason = true, reasonExpired
	}
}

func (s *step) reject(reason string) {
	s.become(Rejected, reason)
	s.Facts = Facts{}
}

func (s *step) cancel(reason string, booked bool) {
	s.become(Cancelled, reason)
	s.Facts = Facts{Booked: booked, CancelRound: s.Facts.CancelRound}
}

// learn keeps what an answer says about the booking.
func (s *step) learn(ref, result string) {
	if ref != "" && ref != s.Ref {
		s.Ref, s.Facts.NoLookup = ref, false
	}
	if result != "" {
		s.Result = result
	}
}

const reasonExpired = "expired"

func (s *step) expired() bool {
	return !s.Deadline.IsZero() && !s.now.Before(s.Deadline)
}
