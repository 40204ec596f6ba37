package rules

import "time"

func (e CancelRequested) apply(s *step) {
	if s.CancelRequested {
		return
	}
	s.CancelRequested, s.Facts.CancelReason = true, e.Reason
	s.startAfresh()
}

// startAfresh gives new work its own backoff and its own time until review.
func (s *step) startAfresh() {
	s.OpenSince = later(s.now, s.RunAt)
	s.Facts.Failures, s.Facts.NotBefore, s.Facts.LookedUp = 0, time.Time{}, false
}

const reasonAbsent = "found absent by a person"

func (e Resolved) apply(s *step) {
	if e.SeenVersion != s.Version || e.SeenAttempts != s.Attempts {
		s.dropped = true
		return
	}
	switch e.Verdict {
	case VerdictConfirmed:
		// Where the question was a cancel that failed, the answer is to keep the booking.
		// But a cancel that lacked only the ref goes on once it is given.
		mends := s.Review == ReviewInvalidRequest && s.Ref == "" && e.Ref != ""
		keep := s.Status == Cancelling || s.Status == Confirmed && !s.frozen() && !mends
		s.confirm(e.Ref, "")
		s.Facts.CancelRound++
		if keep {
			s.CancelRequested, s.Facts.CancelReason = false, ""
		}
	case VerdictAbsent:
		if s.Status == Rejected || s.Status == Cancelled {
			s.become(s.Status, reasonAbsent)
		} else {
			s.cancel(reasonAbsent, s.Status == Confirmed || s.Status == Cancelling)
		}
	case VerdictResend:
		s.clearDoubt(reasonAbsent)
		// No lookup proved the absence, so one may yet show an earlier create's refusal.
		s.Facts.NoRepeat, s.Facts.Repeated = false, true
		s.startAfresh()
	case VerdictResume:
		s.resume()
	}
}

func (s *step) resume() {
	s.Review = ""
	s.startAfresh()
	s.Facts.NoLookup, s.Facts.Exhausted, s.Facts.Changed = false, false, false
	if s.Status == Confirmed || s.Status == Cancelling {
		// The provider would replay its refusal under the old key.
		s.Facts.CancelRound++
		s.Facts.CancelRefused, s.Facts.NoRepeat = false, false
	}
}

// A stale worker changes no status, but what it saw must not be forgotten.
func (e Late) apply(s *step) {
	answer := e.Answer
	if !e.Op.Allows(answer.Outcome) {
		return
	}
	switch {
	case answer.Outcome == OutcomeConfirmed:
		s.sawBooking(answer)
	case answer.Outcome == OutcomeCancelled && s.Status == Confirmed && s.sameBooking(answer):
		s.Review, s.Reason = ReviewLateCancel, "a late answer says that it was cancelled"
	case e.Op == Cancel && s.Status == Cancelling, e.Op == Create && s.Status == Pending:
		s.Facts.NoRepeat = s.Facts.NoRepeat || answer.NoRepeat
	case e.Op == Create && s.Status == Unknown:
		s.Facts.NoRepeat = s.Facts.NoRepeat || answer.NoRepeat
		if answer.Outcome == OutcomeDuplicate && s.Facts.Suspected == "" {
			s.Facts.Suspected = ReviewDuplicate
		}
		// Of several creates, polling this one's ref could miss the one that booked.
		if answer.Outcome == OutcomeInProgress && s.Ref == "" && !s.Facts.Repeated {
			s.learn(answer.Ref, "")
		}
	}
}

func (s *step) sawBooking(answer Answer) {
	if s.Status == Unknown {
		s.learn(answer.Ref, answer.Result)
		s.Facts.Suspected, s.Facts.LookedUp, s.Facts.Exhausted = ReviewUnrecorded, false, false
		if s.Review != "" && !s.frozen() {
			s.Review = ReviewUnrecorded
		}
		return
	}
	recorded := s.Status == Confirmed || s.Status == Cancelling || s.Facts.Booked
	if recorded && s.sameBooking(answer) {
		return
	}
	s.Review, s.Reason = ReviewUnrecorded, "a late answer shows a booking: "+answer.Ref
}

// Any number of calls may have been made since the state that survived, the last of them just now.
func (Restored) apply(s *step) {
	s.abandonClaim()
	if s.Status == Rejected || s.Status == Cancelled {
		return
	}
	s.Attempts++ // drops verdicts that were given before
	s.SentUntil = later(s.SentUntil, s.now.Add(max(s.policy.CreateTimeout, s.policy.CancelTimeout)))
	s.Facts.CancelInDoubt = s.Facts.CancelInDoubt || s.policy.CancelTimeout > 0
	if s.finished() {
		return
	}

	const detail = "the database lost commits"
	s.note("recover", "in_doubt", detail)
	s.Reason, s.Facts.Exhausted = detail, false
	if s.Status == Pending || s.Status == Unknown {
		s.Status, s.Facts.Repeated = Unknown, true
		if s.Review == ReviewUnrecorded || s.Facts.Suspected == ReviewUnrecorded {
			s.Facts.Suspected = ReviewUnrecorded
		} else {
			s.Facts.Suspected = ReviewRestored
		}
	}
	s.startAfresh()
}
