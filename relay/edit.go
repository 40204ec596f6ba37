package relay

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/store"
)

// edit reads a reservation and changes it, starting again whenever somebody else changed it first.
func (r *route) edit(ctx context.Context, id, jobID int64, change func(*draft) error) error {
	for {
		var row *store.Row
		err := r.persist(ctx, func() (err error) {
			row, err = r.reservations.Load(id, jobID)
			return err
		})
		if err != nil {
			return err
		}
		d := newDraft(r, row)
		if row.Restored && row.Record.Attempts == 0 { // a step of a chain that the lost commits may have held
			d.apply(rules.Restored{})
		}
		if err := change(d); errors.Is(err, store.ErrConflict) {
			continue
		} else if err != nil {
			return err
		}
		return r.moveLine(ctx, d)
	}
}

// moveLine gives the next its turn, if the reservation has left its line or waits in it.
func (r *route) moveLine(ctx context.Context, d *draft) error {
	inLine := d.Record.Status == rules.Pending || d.Record.Status == rules.Unknown
	if d.Row.OrderingKey == "" || inLine && !d.Record.Blocked {
		return nil
	}
	defer r.waker.wake("first_" + r.name) // a line moves one at a time, so each wait for a poll would add up
	return r.persist(ctx, func() error { return r.reservations.Promote(d.Row.OrderingKey) })
}

// persist repeats a database operation until it has an answer or ctx ends. Giving the job back
// would not help, since River needs the same database.
func (r *route) persist(ctx context.Context, operation func() error) error {
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := operation()
		if err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrBadData) || errors.Is(err, store.ErrNotFound) {
			return err
		}
		r.log.Warn("the database failed; trying again", zap.Error(err))
		if !sleep(ctx, wait) {
			return err
		}
	}
}

var errCallInFlight = errors.New("a call is in flight")

// tend does for a reservation all that needs no call: requests, timers, a lost job, its turn in line.
func (r *route) tend(ctx context.Context, id int64) error {
	// Each request has a job, and those of one reservation would all undo each other's work.
	done := make(chan struct{})
	defer close(done)
	defer r.tending.CompareAndDelete(id, done)
	if earlier, busy := r.tending.Swap(id, done); busy {
		<-earlier.(chan struct{})
	}
	return r.edit(ctx, id, 0, func(d *draft) error {
		switch {
		case d.Row.JobEnded != nil:
			d.apply(*d.Row.JobEnded)
		case d.Record.Claim.Op == "":
			d.apply(rules.Tick{})
		case len(d.Row.Requests) > 0:
			return errCallInFlight
		default:
			return nil
		}
		d.applyRequests()
		return d.finish(ctx, d.Row.JobEnded == nil)
	})
}
