package simulation

import (
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// enqueueAll places the run's orders, and schedules what the service and operators will do to them.
func (w *world) enqueueAll() {
	var head *reservation
	for _, key := range []string{"A", "B", "C"}[:pick(w, 1, 1, 1, 2, 3)] {
		r := &reservation{key: key, head: head}
		r.record = rules.Record{Status: rules.Pending, Version: 1, Blocked: head != nil}
		if w.chance(0.15) {
			r.record.RunAt = w.duringFaults()
		}
		if w.chance(0.2) {
			r.record.Deadline = w.duringFaults()
		}
		r.record.OpenSince, r.order = later(start, r.record.RunAt), orderFor(&r.record)
		w.reservations, head = append(w.reservations, r), r

		w.after(0, func() { w.tick(r) })
		r.regretted = w.chance(0.4)
		w.sometimes(pick(w, 0, 0, 0, 1, 2), func() { w.cancel(r) })
		w.sometimes(pick(w, 0, 0, 3, 12), func() { w.giveAnyVerdict(r) })
		w.sometimes(pick(w, 0, 0, 0, 2), func() { w.meddle(r) })
	}
}

func (w *world) sometimes(times int, act func()) {
	for range times {
		w.at(w.duringFaults(), act)
	}
}

func (w *world) tick(r *reservation) {
	if r.record.Claim.Op == "" {
		d := r.load()
		w.apply(r, d, rules.Tick{})
		w.commit(r, d)
	}
}

func (w *world) cancel(r *reservation) {
	w.log(r, "the service cancels")
	r.withdrawn, r.cancelOwed = true, true
	w.submit(r, rules.CancelRequested{})
}

// meddle is a deployment that changes the request, or a button in River UI.
func (w *world) meddle(r *reservation) {
	job := r.job
	switch choice := w.random.IntN(3); {
	case choice == 0:
		w.log(r, "the configuration changes")
		r.excuse(rules.ReviewRequestChanged)
		r.fingerprint ^= 1
	case job == 0:
	case choice == 1:
		w.log(r, "its job is run early by hand")
		w.shortJob(0, func() { w.fetch(r, job) })
	default:
		w.log(r, "its job is deleted")
		r.excuse(rules.ReviewJobLost)
		w.shortJob(0, func() { w.sweep(r, job, true) })
	}
}

// giveAnyVerdict is a person who looks at the provider's ledger and says something that is true.
func (w *world) giveAnyVerdict(r *reservation) {
	verdict := rules.Resolved{Verdict: rules.VerdictResume}
	switch booking := r.held(); {
	case w.chance(0.25):
	case booking != nil:
		verdict = rules.Resolved{Verdict: rules.VerdictConfirmed, Ref: booking.ref}
		if r.record.Ref == "" && w.chance(0.3) {
			verdict.Ref = ""
		}
	case r.empty() && r.booked == 0 && w.chance(0.7):
		verdict.Verdict = rules.VerdictResend
	case r.empty():
		verdict.Verdict = rules.VerdictAbsent
	}
	w.resolve(r, verdict, pick(w, 0, w.upTo(time.Minute)))
}

// answerReviews gives each review the verdict that ends it. It reports whether anything is still open.
func (w *world) answerReviews() (open bool) {
	for _, r := range w.reservations {
		open = open || !r.record.Settled()
		switch booking := r.held(); {
		case r.record.Review == "":
		case booking != nil:
			w.resolve(r, rules.Resolved{Verdict: rules.VerdictConfirmed, Ref: booking.ref}, 0)
		case r.empty():
			w.resolve(r, rules.Resolved{Verdict: rules.VerdictAbsent}, 0)
		}
	}
	return open
}

// resolve is outbox.resolve, in a transaction that stays open for a while.
func (w *world) resolve(r *reservation, verdict rules.Resolved, open time.Duration) {
	record := &r.record
	needsQuiet := verdict.Verdict == rules.VerdictAbsent || verdict.Verdict == rules.VerdictResend ||
		verdict.Verdict == rules.VerdictConfirmed && record.Status == rules.Cancelling
	if record.Claim.Op == rules.Create || record.Claim.Op == rules.Cancel || !w.fits(verdict.Verdict, record) ||
		needsQuiet && w.policy.QuietAt(record).After(w.now) {
		return
	}
	verdict.SeenVersion, verdict.SeenAttempts = record.Version, record.Attempts
	w.log(r, "a person says ", string(verdict.Verdict))
	restores := r.restores
	w.after(open, func() {
		if r.restores == restores {
			r.told(verdict.Verdict)
			w.submit(r, verdict)
		}
	})
}

// fits is the column outbox.reservations.verdicts.
func (w *world) fits(verdict rules.Verdict, record *rules.Record) bool {
	inReview := record.Review != ""
	inDoubt := record.Status == rules.Unknown || record.Status == rules.Cancelling
	switch verdict {
	case rules.VerdictResend:
		stuck := record.Status == rules.Pending && inReview && record.Review != rules.ReviewUnrecorded
		return (record.Status == rules.Unknown || stuck) && !record.CancelRequested &&
			(record.Deadline.IsZero() || record.Deadline.After(w.now))
	case rules.VerdictResume:
		return inReview && (inDoubt || record.Review != rules.ReviewUnrecorded && record.Review != rules.ReviewLateCancel)
	default:
		return inReview || inDoubt
	}
}
