package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// ledger is what the provider really did for one reservation.
type ledger struct {
	entries        []*entry
	keys           []memory
	refusedCancels []int // the cancel keys under which a refusal is replayed
	booked         int   // bookings ever made
}

// entry is a create that the provider took. Its state is the outcome that a prompt lookup would give.
type entry struct {
	ref   string
	state rules.Outcome
	shown []sighting // what lookups show, from when
}

type sighting struct {
	from  time.Time
	state rules.Outcome
}

// memory is an idempotency key that the provider knows. Another request is another key.
type memory struct {
	key         int
	fingerprint uint64
	until       time.Time
	entry       *entry       // nil if nothing was taken
	answer      rules.Answer // what is replayed then
}

func (l *ledger) find(state rules.Outcome) *entry {
	for _, e := range l.entries {
		if e.state == state {
			return e
		}
	}
	return nil
}

func (l *ledger) held() *entry { return l.find(rules.OutcomeConfirmed) }

// empty reports whether the provider neither holds a booking nor is deciding on one.
func (l *ledger) empty() bool { return l.held() == nil && l.find(rules.OutcomeInProgress) == nil }

func (w *world) serve(r *reservation, c *call) rules.Answer {
	switch {
	case w.strikes(r, throttled):
		return rules.Answer{Outcome: rules.OutcomeNotProcessed, RetryAfter: pick(w, 0, w.upTo(2*time.Minute))}
	case c.op == rules.Create:
		return w.serveCreate(r, c)
	case w.strikes(r, errorBeforeEffect):
		return rules.Answer{Outcome: rules.OutcomeUnknown}
	case c.op == rules.Lookup:
		return w.serveLookup(r, c)
	}
	return w.serveCancel(r, c)
}

func (w *world) serveCreate(r *reservation, c *call) rules.Answer {
	if w.strikes(r, refusalBeforeKeyCheck) {
		r.refused = true
		return rules.Answer{Outcome: rules.OutcomeRejected}
	}
	for _, known := range r.keys {
		if known.key == c.key && known.fingerprint == c.fingerprint && w.now.Before(known.until) {
			return w.replay(r, known)
		}
	}

	known := memory{key: c.key, fingerprint: c.fingerprint, until: w.now.Add(w.policy.Window)}
	remember := true
	switch {
	case w.strikes(r, errorBeforeEffect):
		known.answer.Outcome, remember = rules.OutcomeUnknown, w.habits.ReplaysErrors
		if remember {
			r.excuse(rules.ReviewOverdue)
		}
	case w.chance(w.habits.Deferred):
		known.entry = w.take(r, c, rules.OutcomeInProgress)
		w.after(w.upTo(3*time.Minute), func() { w.decideDeferred(r, known.entry) })
		known.answer = rules.Answer{Outcome: rules.OutcomeInProgress, Ref: known.entry.ref}
	case w.chance(w.habits.SoldOut):
		r.refused, remember = true, w.habits.ReplaysRefusals
		known.answer = rules.Answer{Outcome: rules.OutcomeRejected, Replayed: remember}
		if w.habits.ListsRefusals {
			w.take(r, c, rules.OutcomeRejected)
		}
	default:
		known.entry = w.take(r, c, rules.OutcomeConfirmed)
		known.answer = rules.Answer{Outcome: rules.OutcomeConfirmed, Ref: known.entry.ref}
	}
	if remember {
		r.keys = append(r.keys, known)
	}
	return known.answer
}

func (w *world) replay(r *reservation, known memory) rules.Answer {
	switch {
	case w.policy.Mode == rules.ModeReject:
		r.excuse(rules.ReviewDuplicate)
		return rules.Answer{Outcome: rules.OutcomeDuplicate}
	case known.entry != nil && known.entry.state == rules.OutcomeConfirmed:
		return rules.Answer{Outcome: rules.OutcomeConfirmed, Ref: known.entry.ref}
	}
	return known.answer
}

func (w *world) decideDeferred(r *reservation, e *entry) {
	state := rules.OutcomeConfirmed
	if w.chance(w.habits.SoldOut) {
		state = pick(w, rules.OutcomeRejected, rules.OutcomeCancelled)
		r.refused = true
		// With no lookup that tells, a replay says in_progress for as long as it is asked.
		r.excuse(rules.ReviewOverdue)
	}
	if state == rules.OutcomeCancelled {
		r.withdrawn = true
		r.excuse(rules.ReviewRepeatForbidden)
	}
	w.change(r, e, state, state, w.now)
}

func (w *world) serveCancel(r *reservation, c *call) rules.Answer {
	booking := r.held()
	switch {
	case slices.Contains(r.refusedCancels, c.key):
	case booking == nil && !w.habits.RefusesSecondCancel:
		return rules.Answer{Outcome: rules.OutcomeCancelled}
	case booking != nil && !w.chance(w.habits.KeepsBookings):
		shown := rules.OutcomeCancelled
		if w.habits.PurgesCancelled {
			shown = rules.OutcomeAbsent
		}
		if w.habits.ForgetsCancelledKey {
			r.keys = nil
		}
		w.change(r, booking, rules.OutcomeCancelled, shown, w.shownFrom(r, c))
		return rules.Answer{Outcome: rules.OutcomeCancelled}
	case w.policy.Mode == rules.ModeReplay:
		r.refusedCancels = append(r.refusedCancels, c.key)
	}
	r.excuse(rules.ReviewCancelRefused)
	return rules.Answer{Outcome: rules.OutcomeRefused}
}

// serveLookup reports the entry that matters most, of those that lookups show by now.
func (w *world) serveLookup(r *reservation, c *call) rules.Answer {
	rank := []rules.Outcome{
		rules.OutcomeAbsent, rules.OutcomeRejected, rules.OutcomeCancelled, rules.OutcomeInProgress, rules.OutcomeConfirmed,
	}
	answer := rules.Answer{Outcome: rules.OutcomeAbsent}
	for _, e := range r.entries {
		if w.habits.LookupNeedsRef && e.ref != c.ref {
			continue
		}
		state := rules.OutcomeAbsent
		for _, s := range e.shown {
			if !s.from.After(w.now) {
				state = s.state
			}
		}
		if slices.Index(rank, state) > slices.Index(rank, answer.Outcome) {
			answer = rules.Answer{Outcome: state, Ref: e.ref}
		}
	}
	return answer
}

func (w *world) take(r *reservation, c *call, state rules.Outcome) *entry {
	e := &entry{ref: "b" + strconv.Itoa(w.newID())}
	r.entries = append(r.entries, e)
	w.change(r, e, state, state, w.shownFrom(r, c))
	return e
}

func (w *world) change(r *reservation, e *entry, state, shown rules.Outcome, from time.Time) {
	e.state, e.shown, w.changedAt = state, append(e.shown, sighting{from, shown}), w.now
	if state == rules.OutcomeConfirmed {
		r.booked++
	}
	w.log(r, "provider: ", e.ref, " is ", string(state))
	w.checkStatus(r)
}

// shownFrom returns when lookups begin to show a call's effect. Only a known MaxLag bounds that.
func (w *world) shownFrom(r *reservation, c *call) time.Time {
	switch {
	case !w.strikes(r, lookupLags):
		return w.now
	case w.policy.MaxLag == 0:
		return w.now.Add(w.upTo(longestFault))
	}
	return w.now.Add(w.upTo(c.landsBy.Sub(w.now)))
}
