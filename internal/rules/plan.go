package rules

import (
	"cmp"
	"time"
)

// plan takes every step that needs no call, and returns the next one.
func (s *step) plan() Next {
	if s.Claim.Op != "" {
		return Next{Op: s.Claim.Op, At: s.Claim.At}
	}
	if s.frozen() {
		return Next{}
	}
	switch {
	case s.Status == Pending:
		s.withdraw()
	case s.Status == Confirmed && s.CancelRequested && s.Facts.CancelInDoubt:
		s.Status = Cancelling
	}
	if s.finished() {
		return Next{}
	}

	if waits := s.Status == Pending && s.Blocked; !waits && s.Review == "" {
		next, review := s.climb()
		overdueAt := s.OpenSince.Add(s.policy.ReviewAfter)
		if review == "" && s.now.Before(overdueAt) {
			return s.orTimer(next, overdueAt)
		}
		s.Review = cmp.Or(review, ReviewOverdue)
	}
	return s.watch()
}

// withdraw ends a reservation that is no longer wanted and cannot exist.
func (s *step) withdraw() {
	switch {
	case s.CancelRequested:
		s.cancel(s.cancelReason(), false)
	case s.expired():
		s.cancel(reasonExpired, false)
		s.note("deadline", reasonExpired, "")
	}
}

// orTimer brings the job forward if time alone changes something before the call is due.
func (s *step) orTimer(next Next, timer time.Time) Next {
	if s.Status == Pending && !s.Deadline.IsZero() {
		timer = earlier(timer, s.Deadline)
	}
	if timer.Before(next.At) {
		return Next{At: timer}
	}
	return next
}

// climb returns the next safe call, or why there is none.
func (s *step) climb() (Next, Review) {
	at := later(s.now, s.Facts.NotBefore)
	switch {
	case s.Status == Unknown:
		return s.settleCreate(at)
	case s.Status != Pending:
		return s.undo(at)
	case s.Facts.NoRepeat:
		return Next{}, ReviewRepeatForbidden
	}
	return Next{Op: Create, At: later(at, s.RunAt)}, ""
}

// settleCreate is the ladder for doubt: look up, repeat if that is safe, else ask a person.
func (s *step) settleCreate(at time.Time) (Next, Review) {
	switch {
	case s.canLookUp() && !s.Facts.LookedUp:
		return Next{Op: Lookup, At: at}, ""
	case s.mayRepeatCreate(at):
		return Next{Op: Create, At: at}, ""
	case s.canLookUp() && !s.Facts.Exhausted:
		return s.lookUpByQuiet(at), ""
	case s.Facts.Suspected != "":
		return Next{}, s.Facts.Suspected
	case s.Facts.Changed:
		return Next{}, ReviewRequestChanged
	case s.Facts.NoRepeat:
		return Next{}, ReviewRepeatForbidden
	case s.policy.deduplicates() && !s.insideWindow(at):
		return Next{}, ReviewWindowPassed
	}
	return Next{}, ReviewUnresolved
}

// mayRepeatCreate reports whether a create in doubt can be sent again at a time without booking twice.
func (s *step) mayRepeatCreate(at time.Time) bool {
	facts := &s.Facts
	wanted := s.Status == Unknown && s.Review == "" && !s.CancelRequested &&
		(s.Deadline.IsZero() || at.Before(s.Deadline))
	return wanted && s.policy.deduplicates() && s.insideWindow(at) &&
		!facts.NoRepeat && !facts.Changed && facts.Refusal == "" && facts.Suspected == ""
}

// insideWindow reports whether a create claimed at a time must land while the provider knows its key.
func (s *step) insideWindow(at time.Time) bool {
	landsBy := at.Add(s.policy.CreateTimeout + s.policy.Lag())
	return landsBy.Before(s.Facts.FirstSentAt.Add(s.policy.Window))
}

// undo is the ladder for a booking that is to be cancelled.
func (s *step) undo(at time.Time) (Next, Review) {
	inDoubt := s.Facts.CancelInDoubt && s.canLookUp()
	switch {
	case s.policy.CancelTimeout == 0:
		return Next{}, ReviewCannotCancel
	case inDoubt && !s.Facts.LookedUp:
		return Next{Op: Lookup, At: at}, ""
	case s.Facts.Repeated:
		// The other create could land after the cancel and book it again.
		return Next{Op: Cancel, At: later(at, s.policy.QuietAt(&s.Record))}, ""
	case s.Status == Confirmed || s.mayRepeatCancel():
		return Next{Op: Cancel, At: at}, ""
	case inDoubt && !s.Facts.Exhausted && (s.policy.MaxLag > 0 || !s.Facts.CancelRefused):
		return s.lookUpByQuiet(at), ""
	case s.Facts.CancelRefused:
		return Next{}, ReviewCancelRefused
	}
	return Next{}, ReviewRepeatForbidden
}

func (s *step) mayRepeatCancel() bool {
	return s.Status == Cancelling && s.Review == "" && !s.Facts.NoRepeat && !s.Facts.CancelRefused
}

// watch plans for a reservation that waits for a person or for its turn. It may still expire, and
// lookups go on while they can prove something.
func (s *step) watch() Next {
	if s.Status == Pending {
		return Next{At: s.Deadline}
	}
	inDoubt := s.Status == Unknown || s.Facts.CancelInDoubt
	if !inDoubt || !s.canLookUp() || s.Facts.Exhausted && s.policy.MaxLag > 0 {
		return Next{}
	}
	return s.lookUpByQuiet(later(s.now, s.Facts.NotBefore))
}

// lookUpByQuiet does not let the backoff put off the first lookup that can be conclusive.
func (s *step) lookUpByQuiet(at time.Time) Next {
	if quietAt := s.policy.QuietAt(&s.Record); quietAt.After(s.now) {
		at = earlier(at, quietAt)
	}
	return Next{Op: Lookup, At: at}
}

func (s *step) canLookUp() bool {
	return s.policy.LookupTimeout > 0 && !s.Facts.NoLookup
}
