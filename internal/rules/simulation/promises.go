package simulation

import (
	"slices"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Promise is something that the product guarantees.
type Promise string

// The promises that a run checks.
const (
	Once        Promise = "Once"
	Truthful    Promise = "Truthful"
	NoOrphan    Promise = "No orphan"
	Settles     Promise = "Settles"
	WrittenBack Promise = "Written back"
	// AsAsked covers run_at, deadlines, ordering, cancels, and answers that forbid a repeat.
	AsAsked Promise = "Calls only as asked"
)

// witness is what really happened to a reservation outside the provider's ledger. The relay cannot see it.
type witness struct {
	excuses       []rules.Review // the reviews for which there has been a cause
	refused       bool           // the provider has refused a create
	withdrawn     bool           // the service, a person or the provider has called it off
	cancelOwed    bool           // the service has cancelled, and no person has chosen to keep the booking
	mayBeKept     bool           // a person has said confirmed
	cancelClaimed bool
	noCreates     bool // an answer or a restore forbids creates
	resends       bool // a person has said resend, which lifts that
	restores      int
	lostCancel    bool // a restore lost every trace of a cancel that may have been sent
}

func (v *witness) excuse(reviews ...rules.Review) {
	for _, review := range reviews {
		if !slices.Contains(v.excuses, review) {
			v.excuses = append(v.excuses, review)
		}
	}
}

func (v *witness) heard(op rules.Operation, answer rules.Answer) {
	if op == rules.Create && (answer.NoRepeat || answer.Outcome == rules.OutcomeDuplicate) {
		v.noCreates = true
	}
}

func (v *witness) told(verdict rules.Verdict) {
	v.resends = v.resends || verdict == rules.VerdictResend
	v.withdrawn = v.withdrawn || verdict == rules.VerdictAbsent
	v.mayBeKept = v.mayBeKept || verdict == rules.VerdictConfirmed
}

func (w *world) expired(r *reservation) bool {
	return !r.record.Deadline.IsZero() && !w.now.Before(r.record.Deadline)
}

func (w *world) cancelsOnDeadline(r *reservation) bool {
	return w.policy.CancelOnDeadline && w.expired(r)
}

// checkStatus compares the status with the ledger. It runs whenever either changes.
func (w *world) checkStatus(r *reservation) {
	status, booking := r.record.Status, r.held()
	ended := status == rules.Rejected || status == rules.Cancelled
	switch {
	case r.booked > 1:
		w.fail(r, Once, "it was booked twice")
	case ended && !r.empty():
		w.fail(r, NoOrphan, "the provider has it, and it is "+string(status))
	case status == rules.Pending && r.record.Claim.Op == "" && !r.empty():
		w.fail(r, Truthful, "the provider has it, and it is PENDING")
	case status == rules.Confirmed && booking == nil && !r.lostCancel:
		w.fail(r, Truthful, "it is CONFIRMED, and the provider holds nothing")
	case status == rules.Confirmed && booking != nil && r.record.Ref != booking.ref && (r.record.Ref != "" || !r.mayBeKept):
		w.fail(r, Truthful, "it is CONFIRMED under the wrong ref")
	case status == rules.Cancelling && r.booked == 0:
		w.fail(r, Truthful, "it is CANCELLING, and was never booked")
	case status == rules.Rejected && !r.refused:
		w.fail(r, Truthful, "it is REJECTED, and the provider never refused")
	case status == rules.Cancelled && !r.withdrawn && !w.expired(r):
		w.fail(r, Truthful, "it is CANCELLED, and nobody called it off")
	}
}

func (w *world) checkSave(r *reservation, before *rules.Record) {
	record := &r.record
	w.checkStatus(r)
	if !r.owed && r.order != orderFor(record) {
		w.fail(r, WrittenBack, "the order is stale, and no write-back is owed")
	}
	if record.Version < before.Version {
		w.fail(r, WrittenBack, "an older version followed a newer")
	}
	if record.Review != "" && record.Review != before.Review && !w.excused(r) {
		w.fail(r, Settles, "a person is asked without cause: "+string(record.Review))
	}

	switch claim := record.Claim; claim.Op {
	case rules.Create:
		switch {
		case w.now.Before(record.RunAt), !record.Deadline.IsZero() && !claim.At.Before(record.Deadline):
			w.fail(r, AsAsked, "a create was claimed outside run_at and deadline")
		case r.cancelOwed:
			w.fail(r, AsAsked, "a create was claimed after a cancel")
		case r.mustWait():
			w.fail(r, AsAsked, "a create was claimed out of turn")
		case r.noCreates && !r.resends:
			w.fail(r, AsAsked, "a forbidden create was claimed")
		}
	case rules.Cancel:
		r.cancelClaimed = true
		if !r.withdrawn && !w.cancelsOnDeadline(r) {
			w.fail(r, AsAsked, "a cancel was claimed that nobody asked for")
		}
	default:
	}
}

// excused reports whether a new review has a cause. Without this, asking a person about everything would pass.
func (w *world) excused(r *reservation) bool {
	switch review := r.record.Review; review {
	case rules.ReviewUnresolved:
		return w.policy.Mode == rules.ModeNone || r.record.CancelRequested || !r.record.Deadline.IsZero() || r.refused
	case rules.ReviewWindowPassed:
		return w.policy.Mode != rules.ModeNone
	case rules.ReviewCannotCancel:
		return w.policy.CancelTimeout == 0
	case rules.ReviewOverdue:
		return w.policy.ReviewAfter == hastyReview || slices.Contains(r.excuses, review)
	default:
		return slices.Contains(r.excuses, review)
	}
}

// restless returns a reservation that is not final, in review, or waiting for one that is in review.
func (w *world) restless() *reservation {
	for _, r := range w.reservations {
		waits := r.record.Status == rules.Pending && r.mustWait()
		if !r.record.Settled() && r.record.Review == "" && !waits {
			return r
		}
	}
	return nil
}

// checkRested runs once faults have stopped and the relay has had its time.
func (w *world) checkRested(r *reservation) {
	record := &r.record
	frozen := record.Review == rules.ReviewProviderAnswer
	looksUp := w.policy.LookupTimeout > 0 && !w.habits.LookupNeedsRef && !frozen
	proves := looksUp && w.policy.MaxLag > 0
	suspect := r.restores > 0 || slices.Contains(r.excuses, rules.ReviewDuplicate)
	switch {
	case w.restless() == r:
		w.fail(r, Settles, "it is still "+string(record.Status)+", and nobody is asked")
	case record.Status == rules.Pending && w.expired(r):
		w.fail(r, Settles, "it is PENDING past its deadline")
	case record.Status == rules.Unknown && (looksUp && r.held() != nil || proves && !suspect),
		record.Status == rules.Cancelling && proves && r.empty() && !r.lostCancel:
		w.fail(r, Settles, "a person is asked what a lookup can prove")
	case record.Settled() && r.held() != nil && r.cancelOwed && !r.mayBeKept:
		w.fail(r, Settles, "a cancel was forgotten")
	}
}

// checkFinal runs once a person has answered every review.
func (w *world) checkFinal(r *reservation) {
	switch {
	case !r.record.Settled():
		w.fail(r, Settles, "no verdict ends it")
	case r.order != orderFor(&r.record):
		w.fail(r, WrittenBack, "the order never got the last status")
	}
}
