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

// fetch starts a job, unless it has been started before.
func (w *world) fetch(r *reservation, job int) {
	if r.job == job && r.fetched != job {
		r.fetched = job
		w.startJob(r, job)
	}
}

func (w *world) startJob(r *reservation, job int) {
	if r.job != job {
		return
	}
	k := &worker{world: w, r: r, job: job, started: w.epoch, draft: r.load()}
	if w.strikes(r, clockLags) {
		k.draft.behind = w.upTo(time.Minute)
	}
	w.apply(r, k.draft, rules.Wake{})
	w.applyRequests(r, k.draft)
	if k.draft.applied == 0 && k.draft.Record.Version == r.record.Version {
		k.advance()
	} else {
		k.thenSave(k.advance)
	}
}

// advance makes the next call if one is due, and else leaves the wait to a new job.
func (k *worker) advance() {
	d := k.draft
	if !d.Next.Due(k.now.Add(-d.behind)) {
		k.then(func() {
			if k.save(k.r, d) {
				k.handOver(k.r, d.Next.At)
			} else {
				k.retry()
			}
		})
		return
	}
	built := k.build(d.Next.Op)
	k.then(func() { // the wait for the rate limit
		if k.apply(k.r, d, built); d.Record.Claim.Op == "" {
			k.advance()
			return
		}
		k.thenSave(func() { k.then(func() { k.send(k.r, &d.Record, k.settle) }) })
	})
}

func (k *worker) thenSave(saved func()) {
	k.then(func() {
		if k.save(k.r, k.draft) && !k.strikes(k.r, commitUnacknowledged) {
			saved()
		} else {
			k.retry()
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
		case d.Next.Due(k.now.Add(-d.behind)):
			k.advance()
		default:
			k.handOver(k.r, d.Next.At)
		}
	})
}

// retry starts again from the row as it is now.
func (k *worker) retry() {
	k.then(func() { k.startJob(k.r, k.job) })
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
