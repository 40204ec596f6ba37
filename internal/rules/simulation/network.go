package simulation

import (
	"cmp"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// call is a request on its way to the provider.
type call struct {
	op          rules.Operation
	key         int
	fingerprint uint64
	ref         string
	landsBy     time.Time // the last instant at which the contract lets it take effect
}

// send makes the claimed call, and gives done exactly one answer by the claim's deadline.
func (w *world) send(r *reservation, record *rules.Record, done func(rules.Answer)) {
	claim := record.Claim
	expired := claim.Op == rules.Create && !record.Deadline.IsZero() && !w.now.Before(record.Deadline)
	if expired || !w.relay.MaySend(w.now, claim.Deadline) || w.strikes(r, noConnection) {
		done(rules.Answer{Outcome: rules.OutcomeNotSent})
		return
	}

	c := &call{
		op: claim.Op, key: record.Facts.CancelRound, fingerprint: claim.Fingerprint, ref: record.Ref,
		landsBy: claim.Deadline.Add(cmp.Or(w.policy.MaxLag, time.Minute) - time.Millisecond),
	}
	if c.op == rules.Create {
		c.key = w.relay.Key(record)
	}
	w.result.Calls++
	w.log(r, "sends ", string(c.op))

	timeOut := func() { w.at(claim.Deadline, func() { done(rules.Answer{Outcome: rules.OutcomeUnknown}) }) }
	if w.strikes(r, requestLost) {
		timeOut()
		return
	}
	arrival := w.now.Add(time.Millisecond)
	if w.strikes(r, requestDelayed) {
		arrival = w.now.Add(w.upTo(c.landsBy.Sub(w.now)))
	}
	switch {
	case w.strikes(r, oddAnswer):
		// A gateway answers at once, whatever becomes of the request.
		done(w.drawOddAnswer(r, c.op))
	case !arrival.Before(claim.Deadline) || w.strikes(r, answerLost):
		timeOut()
	default:
		w.at(arrival, func() { done(w.serve(r, c)) })
		return
	}
	w.at(arrival, func() { w.serve(r, c) })
}

// drawOddAnswer returns an answer that proves nothing about the call.
func (w *world) drawOddAnswer(r *reservation, op rules.Operation) rules.Answer {
	switch w.random.IntN(5) {
	case 0:
		r.excuse(rules.ReviewProviderAnswer)
		return rules.Answer{Outcome: rules.OutcomeReview}
	case 1:
		r.excuse(rules.ReviewRepeatForbidden)
		return rules.Answer{Outcome: rules.OutcomeUnknown, NoRepeat: true}
	case 2:
		return rules.Answer{Outcome: rules.OutcomeInProgress}
	case 3:
		if foreign := pick(w, rules.OutcomeConfirmed, rules.OutcomeCancelled, rules.OutcomeRefused); !op.Allows(foreign) {
			return rules.Answer{Outcome: foreign}
		}
	}
	return rules.Answer{Outcome: rules.OutcomeUnknown}
}
