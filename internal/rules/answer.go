package rules

import (
	"cmp"
	"time"
)

func (e Answered) apply(s *step) {
	claim, answer := s.Claim, e.Answer
	if claim.Op == "" {
		return
	}
	s.Claim = Claim{}
	if !claim.Op.Allows(answer.Outcome) {
		answer.Outcome = OutcomeUnknown
	}
	if claim.Op == Lookup {
		s.lookupAnswered(claim, answer)
		return
	}

	s.Reason = answer.Detail
	s.backOff(answer)
	if answer.Outcome == OutcomeNotSent {
		return
	}
	s.SentUntil = later(s.SentUntil, claim.Deadline)
	s.Facts.LookedUp, s.Facts.Exhausted = false, false
	s.Facts.NoRepeat = s.Facts.NoRepeat || answer.NoRepeat
	if claim.Op == Create {
		s.createAnswered(claim, answer)
	} else {
		s.cancelAnswered(answer)
	}
}

func (s *step) backOff(answer Answer) {
	s.Facts.Failures++
	wait := max(s.policy.Backoff(s.Facts.Failures, s.jitter), answer.RetryAfter)
	s.Facts.NotBefore = s.now.Add(wait).Truncate(time.Microsecond)
}

func (s *step) createAnswered(claim Claim, answer Answer) {
	inDoubt := s.Status == Unknown
	if s.Facts.FirstSentAt.IsZero() {
		s.Facts.FirstSentAt = claim.At
	}
	if answer.Outcome == OutcomeNotProcessed {
		return
	}
	s.Status = Unknown
	s.Facts.Repeated = s.Facts.Repeated || inDoubt
	s.Facts.Fingerprint = claim.Fingerprint

	switch answer.Outcome {
	case OutcomeConfirmed:
		s.confirm(answer.Ref, answer.Result)
	case OutcomeRejected:
		s.learn("", answer.Result)
		// Unless it is replayed, this refusal says nothing about an earlier call.
		if reason := refusal(answer); !inDoubt || answer.Replayed {
			s.reject(reason)
		} else {
			s.Facts.Refusal = reason
		}
	case OutcomeInProgress:
		s.learn(answer.Ref, answer.Result)
	case OutcomeDuplicate:
		s.learn(answer.Ref, "")
		s.Facts.Suspected = ReviewDuplicate
	case OutcomeReview:
		s.learn(answer.Ref, answer.Result)
		s.Review = ReviewProviderAnswer
	default:
	}
}

func (s *step) cancelAnswered(answer Answer) {
	switch answer.Outcome {
	case OutcomeNotProcessed:
	case OutcomeCancelled:
		s.learn("", answer.Result)
		s.cancel(s.cancelReason(), true)
	case OutcomeRefused:
		// The refusal may only mean that an earlier cancel has worked.
		if s.Facts.CancelInDoubt {
			s.Facts.CancelRefused = true
		} else {
			s.Status, s.Review = Confirmed, ReviewCancelRefused
		}
	case OutcomeReview:
		s.Facts.CancelInDoubt, s.Review = true, ReviewProviderAnswer
	default:
		s.Facts.CancelInDoubt = true
	}
}

func (s *step) lookupAnswered(claim Claim, answer Answer) {
	s.LastLookup = answer.Outcome
	quiet := !claim.At.Before(s.policy.QuietAt(&s.Record))

	switch answer.Outcome {
	case OutcomeConfirmed, OutcomeRejected, OutcomeCancelled, OutcomeAbsent:
		s.backOff(answer)
		s.Facts.LookedUp, s.Facts.Exhausted = true, quiet
		if proof := quiet && s.policy.MaxLag > 0; s.Status == Cancelling {
			s.foundWhileCancelling(answer, proof)
		} else {
			s.foundInDoubt(answer, proof)
		}
	case OutcomeInProgress:
		s.backOff(answer)
		s.Facts.LookedUp = false
		if s.Status == Unknown {
			s.learn(answer.Ref, answer.Result)
		}
	case OutcomeReview:
		s.Review, s.Reason = ReviewProviderAnswer, answer.Detail
	default:
		s.backOff(answer)
		s.Facts.LookedUp = true
	}
	// The wait came before this lookup, so a repeat that it clears the way for need not wait again.
	if s.Facts.LookedUp && answer.RetryAfter == 0 && (s.mayRepeatCreate(s.now) || s.mayRepeatCancel()) {
		s.Facts.Failures = max(s.Facts.Failures-1, 0)
		s.Facts.NotBefore = time.Time{}
	}
}

// foundInDoubt takes a lookup's finding about a create. Proof says that no create can still land.
func (s *step) foundInDoubt(answer Answer, proof bool) {
	if answer.Outcome == OutcomeConfirmed {
		s.confirm(answer.Ref, answer.Result)
		return
	}
	// What was refused or undone may be another create than one that can still land, or than one
	// that a restore has lost, if the lookup polls an older ref.
	restored := s.Facts.Suspected == ReviewRestored
	final := (proof || !s.Facts.Repeated) && (!restored || s.Ref == "")

	switch {
	case answer.Outcome == OutcomeRejected && final && s.Facts.Suspected != ReviewUnrecorded:
		s.learn("", answer.Result)
		s.reject(refusal(answer))
	case answer.Outcome == OutcomeCancelled && final:
		s.learn(answer.Ref, answer.Result)
		s.cancel(s.cancelReason(), true)
	case restored:
		s.Review = ReviewRestored
	case answer.Outcome == OutcomeRejected:
		s.Facts.Refusal = refusal(answer)
	case answer.Outcome == OutcomeCancelled:
		s.Facts.NoRepeat = true
	case proof && s.Facts.Suspected == "":
		s.provedAbsent()
	}
}

func (s *step) provedAbsent() {
	if s.Facts.Refusal != "" {
		s.Ref = ""
		s.reject(s.Facts.Refusal)
		return
	}
	// A person who stopped the job still decides whether it is booked.
	stopped := s.Review == ReviewJobLost
	s.clearDoubt("a lookup proved that the provider holds nothing")
	if stopped {
		s.Review = ReviewJobLost
	}
}

// clearDoubt returns to PENDING. The key stays the same, so its window still counts from the first call.
func (s *step) clearDoubt(reason string) {
	s.become(Pending, reason)
	s.Ref, s.Result = "", ""
	s.Facts = Facts{
		Failures: s.Facts.Failures, FirstSentAt: s.Facts.FirstSentAt, NoRepeat: s.Facts.NoRepeat,
		CancelReason: s.Facts.CancelReason, CancelRound: s.Facts.CancelRound,
	}
}

// foundWhileCancelling takes a lookup's finding about a cancel. Proof says that none can still land.
func (s *step) foundWhileCancelling(answer Answer, proof bool) {
	switch {
	case answer.Outcome != OutcomeConfirmed:
		if proof || answer.Outcome == OutcomeCancelled && s.sameBooking(answer) {
			s.cancel(s.cancelReason(), true)
		}
	case !s.sameBooking(answer):
		s.Review, s.Reason = ReviewUnrecorded, "a lookup found another booking: "+answer.Ref
	default:
		s.learn(answer.Ref, answer.Result)
		if !proof {
			return
		}
		s.Facts.CancelInDoubt = false
		if s.Facts.CancelRefused || s.Review == ReviewCancelRefused {
			s.Facts.CancelRefused = false
			s.Status, s.Review = Confirmed, ReviewCancelRefused
		}
	}
}

// sameBooking reports whether an answer may be about the booking that is recorded.
func (s *step) sameBooking(answer Answer) bool {
	return s.Ref == "" || answer.Ref == "" || s.Ref == answer.Ref
}

func (s *step) cancelReason() string {
	if !s.CancelRequested {
		return "cancelled at the provider"
	}
	return cmp.Or(s.Facts.CancelReason, "requested")
}

func refusal(answer Answer) string {
	return cmp.Or(answer.Detail, "refused by the provider")
}
