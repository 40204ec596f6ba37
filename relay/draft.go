package relay

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/provider"
)

// draft is a reservation with the decisions that have not been saved yet.
type draft struct {
	route    *route
	row      *store.Row
	record   rules.Record
	next     rules.Next
	now      time.Time // of the last decision
	events   []store.Event
	consumed []int64

	savedAt    store.Clock
	handedOver bool // the last save left nothing for the current job
}

func newDraft(r *route, row *store.Row) *draft {
	d := &draft{route: r, row: row}
	d.revert()
	return d
}

func (d *draft) revert() {
	d.record, d.next, d.events, d.consumed = d.row.Record, d.row.Next, nil, nil
}

// apply reports whether the rules took the event, which they do unless it is an outdated verdict.
func (d *draft) apply(event rules.Event) bool {
	d.now = d.row.Clock.Now()
	decision := rules.Decide(&d.route.policy, d.record, event, d.now, rand.Float64())
	d.record, d.next = decision.Record, decision.Next
	for _, note := range decision.Notes {
		d.events = append(d.events, store.Event{At: d.now, Operation: note.Operation, Outcome: note.Outcome, Detail: note.Detail})
	}
	return !decision.Dropped
}

func (d *draft) applyRequests() {
	for _, request := range d.row.Requests {
		details, line := request.Details, len(d.events)
		d.consumed = append(d.consumed, request.ID)
		event := store.Event{At: request.At, Operation: request.Kind, Detail: request.Note, Actor: request.Actor}
		d.events = append(d.events, event) // its place is before whatever it causes

		switch request.Kind {
		case "cancel":
			event.Operation, event.Outcome = "cancel_request", "accepted"
			d.apply(rules.CancelRequested{Reason: request.Note})
		case "resolve":
			event.Outcome = string(details.Verdict)
			if !d.apply(rules.Resolved{Verdict: details.Verdict, Ref: details.Ref, SeenVersion: details.SeenVersion, SeenAttempts: details.SeenAttempts}) {
				event.Outcome = "dropped"
				event.Detail = "the verdict " + string(details.Verdict) + " was not applied, since the reservation changed after it was read: " + request.Note
			}
		default:
			answer := details.Answer
			event.Operation, event.Outcome, event.HTTPStatus = "late_answer", string(answer.Outcome), answer.HTTPStatus
			event.Detail = strings.Join(strings.Fields(string(details.Op)+" "+answer.Ref+" "+answer.Detail), " ")
			d.apply(rules.Late{Op: details.Op, Answer: answer})
		}
		d.events[line] = event
	}
	d.row.Requests = nil
}

func (d *draft) reservation() provider.Reservation {
	reservation := provider.Reservation{
		Key: d.row.Key, Subject: d.row.Subject, IdempotencyKey: d.row.IdempotencyKey, Payload: d.row.Payload,
		Ref: d.record.Ref, Traceparent: d.row.Traceparent, CancelRound: d.record.Facts.CancelRound,
	}
	if d.record.Result != "" {
		reservation.Result = json.RawMessage(d.record.Result)
	}
	return reservation
}

func (d *draft) hasNews() bool {
	return len(d.events) > 0 || d.record.Version != d.row.Record.Version
}

// finish saves what is left to save. JobWaits says that the row's job has yet to run, so that it
// can be kept if the plan is the same.
func (d *draft) finish(ctx context.Context, jobWaits bool) error {
	was := d.row.Next
	samePlan := d.next.Op == was.Op && d.next.At.IsZero() == was.At.IsZero() &&
		(d.next.At.Equal(was.At) || !d.next.At.After(d.now) && !was.At.After(d.now))
	keepJob := d.handedOver || samePlan && (jobWaits || d.next.At.IsZero())
	if keepJob && !d.hasNews() && d.record == d.row.Record {
		return nil
	}
	return d.save(ctx, !keepJob)
}

// save commits the draft. To hand over is to leave the next step, if there is one, to a new job.
func (d *draft) save(ctx context.Context, handOver bool) error {
	r, was := d.route, d.row.Record
	change := &store.Change{
		Row: d.row, Record: d.record, Next: d.next, QuietAt: r.policy.QuietAt(&d.record),
		Events: d.events, Consumed: d.consumed, NewJob: handOver && !d.next.At.IsZero(),
	}
	if err := r.persist(ctx, func() error { return r.reservations.Save(ctx, change) }); err != nil {
		return err
	}
	d.events, d.consumed, d.savedAt, d.handedOver = nil, nil, change.Clock, handOver
	if d.record.Version != was.Version {
		r.announce(d.row.Key, &was, &d.record)
	}
	return nil
}

func (r *route) announce(key string, was, is *rules.Record) {
	level, message := zap.DebugLevel, "a reservation changed"
	if is.Review != "" && is.Review != was.Review {
		level, message = zap.WarnLevel, "a reservation needs review"
	} else if is.Status == rules.Unknown && was.Status != rules.Unknown {
		level, message = zap.InfoLevel, "a reservation is in doubt"
	}
	if entry := r.log.Check(level, message); entry != nil {
		entry.Write(zap.String("key", key), zap.String("status", string(is.Status)),
			zap.String("reason", is.Reason), zap.String("review_reason", string(is.Review)))
	}
	if r.onChange != nil {
		r.onChange(Change{
			Provider: r.name, Key: key, From: outbox.Status(was.Status), To: outbox.Status(is.Status),
			Ref: is.Ref, Reason: is.Reason, Review: string(is.Review),
		})
	}
}
