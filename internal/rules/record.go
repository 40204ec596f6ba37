package rules

import "time"

// Record is all that the rules know about one reservation. Times are the database's.
type Record struct {
	Status  Status
	Version int    // grows whenever Status, Ref, Result or Review changes
	Ref     string // the provider's id
	Result  string // a JSON object, or empty
	Reason  string // why it was rejected or cancelled, or what the last call met
	Review  Review // why a person must act, or empty

	RunAt     time.Time // no create starts before it
	Deadline  time.Time // no create starts after it; zero means never
	OpenSince time.Time // ReviewAfter counts from here
	Blocked   bool      // another reservation with its ordering key comes first

	Claim           Claim // the call that may be under way
	Attempts        int   // creates and cancels claimed so far
	LastAttemptAt   time.Time
	SentUntil       time.Time // the latest deadline of a create or cancel that may have been sent
	LastLookup      Outcome
	CancelRequested bool
	SettledAt       time.Time

	Facts Facts
}

// Claim is the durable note, made before a call, that it may be sent.
type Claim struct {
	Op          Operation // empty if nothing is claimed
	At          time.Time
	Deadline    time.Time
	Fingerprint uint64
}

// Facts are what only the rules need. They are stored as JSON, and are empty for a reservation
// that its first call settled.
type Facts struct {
	Failures  int       `json:"failures,omitempty"` // inconclusive calls in a row
	NotBefore time.Time `json:"not_before,omitzero"`
	LookedUp  bool      `json:"looked_up,omitempty"` // a lookup followed the last create or cancel
	NoLookup  bool      `json:"no_lookup,omitempty"` // no lookup can be built from what is known
	Exhausted bool      `json:"exhausted,omitempty"` // a lookup made when quiet left the doubt standing
	NoRepeat  bool      `json:"no_repeat,omitempty"` // an answer forbade sending the call again

	FirstSentAt time.Time `json:"first_sent_at,omitzero"` // the provider's window counts from here
	Fingerprint uint64    `json:"fingerprint,omitempty"`  // of the creates in doubt
	Changed     bool      `json:"changed,omitempty"`      // the create would now be another request
	Repeated    bool      `json:"repeated,omitempty"`     // more than one create may have reached the provider
	Refusal     string    `json:"refusal,omitempty"`      // a rejection that waits for proof of absence
	// Suspected names evidence that the provider may hold a booking which lookups do not show.
	// It forbids creates and rules out a proof of absence.
	Suspected Review `json:"suspected,omitempty"`
	Booked    bool   `json:"booked,omitempty"` // a CANCELLED reservation once existed

	CancelReason  string `json:"cancel_reason,omitempty"`
	CancelRound   int    `json:"cancel_round,omitempty"`
	CancelInDoubt bool   `json:"cancel_in_doubt,omitempty"`
	CancelRefused bool   `json:"cancel_refused,omitempty"` // refused while another cancel was in doubt
}

// Review is the reason why a person must act.
type Review string

// The review reasons. docs/sql.md explains each to users.
const (
	ReviewUnresolved      Review = "unresolved"       // in doubt, and no safe call can settle it
	ReviewWindowPassed    Review = "window_passed"    // in doubt, and the provider may have forgotten the key
	ReviewRequestChanged  Review = "request_changed"  // in doubt, and a repeat would be another request
	ReviewDuplicate       Review = "duplicate"        // the provider knows the key, and no lookup found it
	ReviewRestored        Review = "restored"         // the database lost commits, and no lookup found it
	ReviewRepeatForbidden Review = "repeat_forbidden" // an answer forbade sending the call again
	ReviewOverdue         Review = "overdue"          // still open after ReviewAfter
	ReviewJobLost         Review = "job_lost"         // its job was cancelled, deleted or discarded
	ReviewInvalidRequest  Review = "invalid_request"  // no request can be built for it
	ReviewCannotCancel    Review = "cannot_cancel"    // the provider has no cancel operation
	ReviewCancelRefused   Review = "cancel_refused"
	ReviewProviderAnswer  Review = "provider_answer" // an answer asked for a person
	ReviewUnrecorded      Review = "unrecorded_booking"
	ReviewLateCancel      Review = "unrecorded_cancel"
)

// Reviews lists every review reason.
func Reviews() []Review {
	return []Review{
		ReviewUnresolved, ReviewWindowPassed, ReviewRequestChanged, ReviewDuplicate, ReviewRestored,
		ReviewRepeatForbidden, ReviewOverdue, ReviewJobLost, ReviewInvalidRequest, ReviewCannotCancel,
		ReviewCancelRefused, ReviewProviderAnswer, ReviewUnrecorded, ReviewLateCancel,
	}
}

// frozen reports whether the evidence conflicts, so that only a verdict may move the reservation.
func (r *Record) frozen() bool {
	return r.Review == ReviewProviderAnswer || r.Review == ReviewLateCancel ||
		r.Review == ReviewUnrecorded && r.Status != Unknown
}

// finished reports whether the status is final and no cancel is waiting to undo it.
func (r *Record) finished() bool {
	return r.Status == Rejected || r.Status == Cancelled || r.Status == Confirmed && !r.CancelRequested
}

// Settled reports whether nothing is left to do for the relay or a person.
func (r *Record) Settled() bool {
	return r.finished() && r.Review == "" && r.Claim.Op == ""
}

// Policy is a provider's contract and the settings under which its reservations are worked.
type Policy struct {
	Contract
	RetryInitial, RetryMax time.Duration
	ReviewAfter            time.Duration
	CancelOnDeadline       bool
}

func (p *Policy) deduplicates() bool {
	return p.Mode == ModeReplay || p.Mode == ModeReject
}

// QuietAt returns when every create and cancel sent so far has had its effect, or zero if none was sent.
func (p *Policy) QuietAt(r *Record) time.Time {
	until := r.SentUntil
	if r.Claim.Op == Create || r.Claim.Op == Cancel {
		until = later(until, r.Claim.Deadline)
	}
	if until.IsZero() {
		return until
	}
	return until.Add(p.Lag())
}

// Backoff returns the wait after a number of failures: doubling up to RetryMax, of which jitter,
// in [0, 1), keeps between half and all.
func (p *Policy) Backoff(failures int, jitter float64) time.Duration {
	wait := min(p.RetryInitial, p.RetryMax)
	for ; failures > 1 && wait < p.RetryMax; failures-- {
		wait += min(wait, p.RetryMax-wait)
	}
	return wait/2 + time.Duration(jitter*float64(wait/2))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
