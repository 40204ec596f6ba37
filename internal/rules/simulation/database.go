package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// row is all that the database holds about a reservation, and so all that a backup keeps.
type row struct {
	record   rules.Record
	token    int
	job      int           // the only job that may work it, or 0
	requests []rules.Event // waiting to be applied, oldest first
	owed     bool
	order    order
}

// order is the service's own row.
type order struct {
	status rules.Status
	ref    string
	review rules.Review
}

func orderFor(record *rules.Record) order {
	return order{record.Status, record.Ref, record.Review}
}

// draft is a loaded row and the events applied to it since.
type draft struct {
	rules.Decision
	token   int
	applied int           // how many of the waiting requests
	behind  time.Duration // by how much its reading of the database's clock is out of date
}

func (r *reservation) load() *draft {
	return &draft{Decision: rules.Decision{Record: r.record}, token: r.token}
}

func (w *world) apply(r *reservation, d *draft, event rules.Event) {
	d.Decision = w.relay.Decide(&w.policy, d.Record, event, w.now.Add(-d.behind), w.random.Float64())
	if w.tracing {
		w.log(r, fmt.Sprintf("%T%v -> %s %s", event, event, d.Record.Status, d.Record.Review))
	}
}

func (w *world) applyRequests(r *reservation, d *draft) {
	for _, request := range r.requests {
		w.apply(r, d, request)
	}
	d.applied = len(r.requests)
}

// save is the compare-and-swap. A claim also fails if a request has arrived that it has not seen.
func (w *world) save(r *reservation, d *draft) bool {
	claims := d.Record.Claim.Op != ""
	if !w.relay.MaySave(d.token, r.token) || claims && len(r.requests) > d.applied {
		w.log(r, "save refused")
		return false
	}
	before := r.record
	r.record, r.token = d.Record, w.newID()
	r.requests = r.requests[min(d.applied, len(r.requests)):]
	d.token, d.applied = r.token, 0

	if r.record.Version != before.Version {
		w.changedAt = w.now
		w.writeBack(r)
	}
	w.checkSave(r, &before)
	if r.regretted && r.order.status == rules.Confirmed {
		r.regretted = false
		w.after(0, func() { w.cancel(r) })
	}
	for _, follower := range w.reservations {
		if follower.record.Blocked && !follower.mustWait() {
			w.shortJob(time.Millisecond, func() { w.giveTurn(follower) })
		}
	}
	return true
}

// commit saves, and leaves the next step to a new job.
func (w *world) commit(r *reservation, d *draft) {
	if w.save(r, d) {
		w.handOver(r, d.Next.At)
	}
}

func (w *world) handOver(r *reservation, due time.Time) {
	if r.job = 0; due.IsZero() {
		return
	}
	job := w.newID()
	r.job = job
	w.shortJob(due.Sub(w.now), func() { w.fetch(r, job) })
}

func (w *world) writeBack(r *reservation) {
	failed := w.strikes(r, writeBackFails)
	if !failed {
		r.order = orderFor(&r.record)
	}
	if r.owed = w.relay.StaysOwed(failed); r.owed {
		w.shortJob(w.upTo(time.Minute), func() {
			if r.owed {
				w.writeBack(r)
			}
		})
	}
}

// submit files a request, and the job that applies it once no call is claimed.
func (w *world) submit(r *reservation, request rules.Event) {
	r.requests = append(slices.Clip(r.requests), request)
	w.shortJob(w.upTo(2*time.Second), func() { w.serveRequests(r) })
}

func (w *world) serveRequests(r *reservation) {
	switch {
	case len(r.requests) == 0:
	case r.record.Claim.Op != "":
		w.shortJob(5*time.Second, func() { w.serveRequests(r) })
	default:
		d := r.load()
		w.applyRequests(r, d)
		w.commit(r, d)
	}
}

// mustWait reports whether an earlier reservation with its ordering key is PENDING or UNKNOWN.
func (r *reservation) mustWait() bool {
	for head := r.head; head != nil; head = head.head {
		if head.record.Status == rules.Pending || head.record.Status == rules.Unknown {
			return true
		}
	}
	return false
}

// giveTurn is plain SQL, which waits for no claim.
func (w *world) giveTurn(r *reservation) {
	if r.record.Blocked && !r.mustWait() {
		w.log(r, "its turn comes")
		r.record.Blocked, r.record.OpenSince, r.token = false, later(w.now, r.record.OpenSince), w.newID()
		w.handOver(r, w.now)
	}
}

// sweep replaces a job that has ended, if the row still names it.
func (w *world) sweep(r *reservation, job int, removed bool) {
	if r.job == job {
		d := r.load()
		w.apply(r, d, rules.JobEnded{Removed: removed})
		w.commit(r, d)
	}
}

// shortJob runs work that makes no call, after a wait and once a replica is up.
func (w *world) shortJob(wait time.Duration, work func()) {
	w.after(wait, func() {
		if w.now.Before(w.downUntil) {
			w.shortJob(w.downUntil.Sub(w.now), work)
			return
		}
		work()
	})
}
