package simulation

import (
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// worker is one run of a reservation's job. Its replica can crash or stall between any two steps.
type worker struct {
	*world
	r       *reservation
	job     int
	started int // the epoch
	draft   *draft
}

// presumedDead is how long a replica may be silent before its jobs are taken over.
const presumedDead = 6 * time.Second

func (w *world) snooze(r *reservation, job int, next rules.Next) {
	if next.At.IsZero() {
		r.job = 0
		return
	}
	token := r.token
	w.shortJob(next.At.Sub(w.now), func() {
		if r.token == token { // else it was run early, and has a new time
			w.startJob(r, job)
		}
	})
}

func (w *world) startJob(r *reservation, job int) {
	if r.job != job {
		return
	}
	k := &worker{world: w, r: r, job: job, started: w.epoch, draft: r.load()}
	w.apply(r, k.draft, rules.Wake{})
	w.applyRequests(r, k.draft)
	k.advance()
}

// advance claims the next call if one is due, and saves.
func (k *worker) advance() {
	const mostRefusals = 5
	d := k.draft
	for refusals := 0; d.Record.Claim.Op == "" && d.Next.Due(k.now); refusals++ {
		if refusals == mostRefusals {
			k.fail(k.r, Settles, "a call is due and is never granted")
			return
		}
		k.apply(k.r, d, k.build(d.Next.Op))
	}
	k.then(func() {
		switch {
		case !k.save(k.r, d) || k.strikes(k.r, commitUnacknowledged):
			k.retry()
		case d.Record.Claim.Op == "":
			k.snooze(k.r, k.job, d.Next)
		default:
			k.then(func() { k.send(k.r, &d.Record, k.settle) })
		}
	})
}

func (k *worker) build(op rules.Operation) rules.Event {
	needsRef := op == rules.Cancel || op == rules.Lookup && k.habits.LookupNeedsRef
	if needsRef && k.draft.Record.Ref == "" || op != rules.Lookup && k.strikes(k.r, unbuildable) {
		if op != rules.Lookup {
			k.r.excuse(rules.ReviewInvalidRequest, rules.ReviewRequestChanged)
		}
		return rules.Unbuildable{Op: op}
	}
	return rules.Ready{Op: op, Fingerprint: k.r.fingerprint}
}

func (k *worker) settle(answer rules.Answer) {
	d := k.draft
	op := d.Record.Claim.Op
	k.then(func() {
		k.apply(k.r, d, rules.Answered{Answer: answer})
		saved := k.save(k.r, d)
		if saved {
			k.r.heard(op, answer)
		}
		switch {
		case !saved || k.strikes(k.r, commitUnacknowledged):
			if answer.Outcome == rules.OutcomeConfirmed {
				k.r.excuse(rules.ReviewUnrecorded)
			}
			k.submit(k.r, rules.Late{Op: op, Answer: answer})
			k.retry()
		case d.Next.Due(k.now):
			k.advance()
		default:
			k.snooze(k.r, k.job, d.Next)
		}
	})
}

// retry has the job run again, unless another run of it has moved the row meanwhile.
func (k *worker) retry() {
	r, token := k.r, k.r.token
	k.shortJob(k.upTo(time.Second), func() {
		if r.token == token {
			k.startJob(r, k.job)
		}
	})
}

// then takes the worker's next step, if its replica lives to take it.
func (k *worker) then(step func()) {
	wait := time.Millisecond
	switch {
	case k.strikes(k.r, replicaCrashes):
		k.shortJob(presumedDead, func() { k.sweep(k.r, k.job, false) })
		return
	case k.strikes(k.r, replicaStalls):
		if wait = k.upTo(longestFault); wait > presumedDead && k.chance(0.9) {
			k.shortJob(presumedDead, func() { k.sweep(k.r, k.job, false) })
		}
	}
	k.after(wait, func() {
		if k.started == k.epoch {
			step()
		}
	})
}
