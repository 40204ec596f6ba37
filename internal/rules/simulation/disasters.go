package simulation

import (
	"slices"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// scheduleDisasters plans the faults that hit every reservation at once.
func (w *world) scheduleDisasters() {
	if w.chance(0.2) {
		w.at(w.duringFaults(), w.stopReplicas)
	}
	if w.chance(0.15) {
		w.at(w.duringFaults(), w.backUp)
	}
}

// stopReplicas kills every replica for a while. What they have sent is still on its way.
func (w *world) stopReplicas() {
	w.epoch++
	w.result.Faults++
	w.downUntil = later(w.downUntil, w.now.Add(w.upTo(longestFault)))
	for _, r := range w.reservations {
		w.log(r, "fault: every replica stops")
		if job := r.job; job != 0 {
			w.shortJob(time.Millisecond, func() { w.sweep(r, job, false) })
		}
	}
}

// backUp takes a backup, which is restored before the faults end.
func (w *world) backUp() {
	backup := make([]row, len(w.reservations))
	for i, r := range w.reservations {
		w.log(r, "backup taken")
		backup[i] = r.row
	}
	w.after(w.upTo(w.faultsEnd.Sub(w.now)), func() {
		w.stopReplicas()
		for i, r := range w.reservations {
			w.log(r, "fault: backup restored")
			r.row = backup[i]
			r.restores++
			r.cancelOwed = false
			// No rule can know of a cancel that was asked for, and sent, after the backup.
			asked := r.record.CancelRequested || slices.Contains(r.requests, rules.Event(rules.CancelRequested{})) ||
				w.cancelsOnDeadline(r) && (r.record.Status == rules.Pending || r.record.Status == rules.Unknown)
			r.lostCancel = r.cancelClaimed && !asked
		}
		for _, r := range w.reservations {
			w.recover(r)
		}
	})
}

// recover is the command of that name.
func (w *world) recover(r *reservation) {
	r.excuse(rules.ReviewRestored, rules.ReviewRepeatForbidden)
	d := r.load()
	if !r.record.Settled() || r.owed || len(r.requests) > 0 {
		w.apply(r, d, rules.Restored{})
	}
	w.applyRequests(r, d)
	r.noCreates = true
	w.commit(r, d)
	if r.owed {
		w.writeBack(r)
	}
}
