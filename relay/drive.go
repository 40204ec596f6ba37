package relay

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/gate"
	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/store"
)

// drive makes a reservation's calls while they are due, and leaves a new job for any wait.
// Cancelling the job ends only its wait at the gate: a call that is claimed is made and recorded.
func (r *route) drive(job, alive context.Context, id, jobID int64) error {
	var overtaken bool
	return r.edit(alive, id, jobID, func(d *draft) error {
		// A job can have two workers, if a crash undid its fetch. They must not take each other's claims for ever.
		if d.Row.JobID != jobID || overtaken && d.Record.Claim.Op != "" {
			return nil
		}
		overtaken = true // if this is read again
		d.apply(rules.Wake{})
		d.applyRequests()
		for d.Next.Due(d.now) && !d.handedOver {
			if err := r.step(job, alive, d); err != nil {
				return err
			}
		}
		return d.finish(alive, false)
	})
}

// step makes the next call, unless it turns out that it cannot or must not be made.
func (r *route) step(job, alive context.Context, d *draft) error {
	op := d.Next.Op
	// The wait at the gate can be long, and what is known must not wait with it.
	if d.hasNews() {
		if err := d.save(alive, false); err != nil {
			return err
		}
	}

	answer, took, err := r.claimAndSend(job, alive, d)
	if errors.Is(err, gate.ErrTurnedAway) {
		return r.passOn(job, alive, d)
	}
	if err != nil || d.Record.Claim.Op == "" {
		return err
	}
	err = r.settle(alive, d, answer, took)
	if errors.Is(err, store.ErrBadData) {
		err = r.settle(alive, d, rules.Answer{
			Outcome: rules.OutcomeReview, HTTPStatus: answer.HTTPStatus,
			Detail: "the answer, " + string(answer.Outcome) + ", holds a value that the database cannot store",
		}, took)
	}
	if err != nil && !errors.Is(err, store.ErrConflict) {
		r.log.Error("an answer was not recorded, and counts as unknown", zap.String("key", d.Row.Key), zap.String("operation", string(op)),
			zap.String("outcome", string(answer.Outcome)), zap.String("ref", answer.Ref), zap.Error(err))
	}
	return err
}

// passOn leaves a reservation to a replica whose calls work. This worker then stays busy for a
// while, so that River fetches here only about as many jobs as the probes need.
func (r *route) passOn(job, alive context.Context, d *draft) error {
	if err := d.save(alive, true); err != nil {
		return err
	}
	r.waker.stir()
	for until := time.Now().Add(rand.N(time.Minute)); time.Now().Before(until) && r.gate.Probing(d.Next.Op); {
		if !sleep(job, 250*time.Millisecond) {
			break
		}
	}
	return nil
}

// claimAndSend leaves the draft without a claim if the call cannot be built or is no longer wanted.
func (r *route) claimAndSend(job, alive context.Context, d *draft) (_ rules.Answer, took time.Duration, _ error) {
	op := d.Next.Op
	pass, err := r.gate.Enter(job, op, d.Record.Attempts == 0 || d.Record.Review != "")
	if err != nil {
		return rules.Answer{}, 0, err
	}
	var answer rules.Answer
	defer func() {
		if op == rules.Lookup && answer.HTTPStatus/100 == 2 { // it may prove nothing, but it worked
			r.gate.Leave(pass, rules.OutcomeInProgress)
		} else {
			r.gate.Leave(pass, answer.Outcome)
		}
	}()

	if err := r.persist(alive, func() error { return r.reservations.LoadPayload(alive, d.Row) }); err != nil {
		return answer, 0, err
	}
	call, err := r.provider.Prepare(op, d.reservation())
	if err != nil {
		d.apply(rules.Unbuildable{Op: op, Cause: storable(err.Error())})
		return answer, 0, nil
	}
	d.apply(rules.Ready{Op: op, Fingerprint: call.Fingerprint})
	if d.Record.Claim.Op == "" {
		return answer, 0, nil
	}
	if err := d.save(alive, false); err != nil {
		return answer, 0, err
	}

	deadline := d.Clock.Local(d.Record.Claim.Deadline)
	sendBy := deadline
	if op == rules.Create && !d.Record.Deadline.IsZero() && d.Record.Deadline.Before(d.Record.Claim.Deadline) {
		sendBy = d.Clock.Local(d.Record.Deadline)
	}
	started := time.Now()
	if !started.Before(sendBy) { // not the provider's fault, so the breaker does not hear of it
		return rules.Answer{Outcome: rules.OutcomeNotSent, Detail: "its time ran out before it could be sent"}, 0, nil
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(alive), deadline)
	defer cancel()
	answer = call.Send(ctx, sendBy)
	if !op.Allows(answer.Outcome) {
		answer.Outcome = rules.OutcomeUnknown
	}
	answer.Detail = storable(answer.Detail)
	return answer, time.Since(started), nil
}

// settle records an answer under the draft's claim or, if that was taken away, as a late one.
func (r *route) settle(ctx context.Context, d *draft, answer rules.Answer, took time.Duration) error {
	d.revert()
	claim := d.Record.Claim
	d.Events = append(d.Events, store.Event{
		At: claim.At, Operation: string(claim.Op), Outcome: string(answer.Outcome), Detail: answer.Detail,
		HTTPStatus: answer.HTTPStatus, Duration: took,
	})
	d.apply(rules.Answered{Answer: answer})
	// A call that must wait for a breaker does so in its own operation's queue.
	err := d.save(ctx, !d.Next.Due(d.now) || r.gate.Probing(d.Next.Op))
	if errors.Is(err, store.ErrConflict) {
		r.log.Warn("an answer came after its claim was taken away", zap.String("key", d.Row.Key), zap.String("outcome", string(answer.Outcome)))
		if err := r.persist(ctx, func() error { return r.reservations.FileLate(ctx, d.Row.ID, claim.Op, answer) }); err != nil {
			return err
		}
	}
	return err
}

const maxDetailBytes = 1000

// storable makes text fit for a column and for JSON.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), maxDetailBytes)], "\uFFFD"), "\x00", "\uFFFD")
}
