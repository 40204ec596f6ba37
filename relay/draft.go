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
	store.Change

	route      *route
	now        time.Time // of the last decision
	handedOver bool      // the last save left nothing for the current job
}

func newDraft(r *route, row *store.Row) *draft {
	d := &draft{route: r}
	d.Row = row
	d.revert()
	return d
}

func (d *draft) revert() {
	d.Record, d.Next, d.Events, d.Consumed = d.Row.Record, d.Row.Next, nil, nil
}

// apply reports whether the rules took the event, which they do unless it is an outdated verdict.
func (d *draft) apply(event rules.Event) bool {
	d.now = d.Row.Clock.Now()
	decision := rules.Decide(&d.route.policy, d.Record, event, d.now, rand.Float64())
	d.Record, d.Next = decision.Record, decision.Next
	for _, note := range decision.Notes {
		d.Events = append(d.Events, store.Event{At: d.now, Operation: note.Operation, Outcome: note.Outcome, Detail: note.Detail})
	}
	return !decision.Dropped
}

func (d *draft) applyRequests() {
	for _, request := range d.Row.Requests {
		details, line := request.Details, len(d.Events)
		d.Consumed = append(d.Consumed, request.ID)
		event := store.Event{At: request.At, Operation: request.Kind, Detail: request.Note, Actor: request.Actor}
		d.Events = append(d.Events, event) // its place is before whatever it causes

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
		d.Events[line] = event
	}
	d.Row.Requests = nil
}

func (d *draft) reservation() provider.Reservation {
	reservation := provider.Reservation{
		Key: d.Row.Key, Subject: d.Row.Subject, IdempotencyKey: d.Row.IdempotencyKey, Payload: d.Row.Payload,
		Ref: d.Record.Ref, Traceparent: d.Row.Traceparent, CancelRound: d.Record.Facts.CancelRound,
	}
	if d.Record.Result != "" {
		reservation.Result = json.RawMessage(d.Record.Result)
	}
	return reservation
}

func (d *draft) hasNews() bool {
	return len(d.Events) > 0 || d.Record.Version != d.Row.Record.Version
}

// finish saves what is left to save. JobWaits says that the row's job has yet to run, so that it
// can be kept if the plan is the same.
func (d *draft) finish(ctx context.Context, jobWaits bool) error {
	was := d.Row.Next
	samePlan := d.Next.Op == was.Op && d.Next.At.IsZero() == was.At.IsZero() &&
		(d.Next.At.Equal(was.At) || !d.Next.At.After(d.now) && !was.At.After(d.now))
	keepJob := d.handedOver || samePlan && (jobWaits || d.Next.At.IsZero())
	if keepJob && !d.hasNews() && d.Record == d.Row.Record {
		return nil
	}
	return d.save(ctx, !keepJob)
}

// save commits the draft. To hand over is to leave the next step, if there is one, to a new job.
func (d *draft) save(ctx context.Context, handOver bool) error {
	r, was := d.route, d.Row.Record
	d.Change = store.Change{ // anew, since the store tells each change by a token of its own
		Row: d.Row, Record: d.Record, Next: d.Next, QuietAt: r.policy.QuietAt(&d.Record),
		Events: d.Events, Consumed: d.Consumed, NewJob: handOver && !d.Next.At.IsZero(),
	}
	if err := r.persist(ctx, func() error { return r.reservations.Save(ctx, &d.Change) }); err != nil {
		return err
	}
	d.Events, d.Consumed, d.handedOver = nil, nil, handOver
	if d.Record.Version != was.Version {
		r.announce(d.Row.Key, &was, &d.Record)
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
