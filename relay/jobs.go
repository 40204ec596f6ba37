package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"

	"github.com/outbox-relay/outbox-relay/internal/gate"
	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

// A job is only an alarm clock: it names a reservation, whose row says what is to be done.
type jobArgs struct {
	ID       int64  `json:"id"`
	Provider string `json:"provider"`
}

// reservationJob makes the calls that are due, if the row names it as its job.
type reservationJob jobArgs

// requestJob applies what came from outside, and makes no call.
type requestJob jobArgs

func (reservationJob) Kind() string { return "reservation" }
func (requestJob) Kind() string     { return "request" }

// claimPoll is how often a request looks again whether the call in its way has ended.
const claimPoll = 400 * time.Millisecond

// workersByQueue gives each kind of call its own queue, so that none waits behind a backlog of first
// calls, or for workers that wait at another operation's breaker.
func (r *Relay) workersByQueue() map[string]int {
	workers := map[string]int{}
	for name, route := range r.routes {
		// While some workers call, as many wait for the database.
		for _, kind := range []string{"first_", "followup_", "lookups_", "cancels_", "reviews_"} {
			workers[kind+name] = 2 * route.concurrency
		}
		workers["requests_"+name] = 1000
	}
	return workers
}

// newRiverClient returns a client whose workers stop trying to reach the database when alive ends.
func (r *Relay) newRiverClient(alive context.Context) (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[reservationJob]) error {
		return r.work(job.ID, jobArgs(job.Args), func(route *route) error { return route.drive(ctx, alive, job.Args.ID, job.ID) })
	}))
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[requestJob]) error {
		return r.work(job.ID, jobArgs(job.Args), func(route *route) error { return route.tend(alive, job.Args.ID) })
	}))
	queues := map[string]river.QueueConfig{}
	for name, count := range r.workersByQueue() {
		queues[name] = river.QueueConfig{MaxWorkers: count}
	}

	riverLog := r.log.Named("river").WithOptions(zap.IncreaseLevel(max(zap.WarnLevel, r.log.Level())))
	client, err := river.NewClient(driver{riverpgxv5.New(r.store.Pool()), r}, &river.Config{
		ID: r.id, Schema: schema.Name, Workers: workers, Queues: queues,
		Middleware:          []rivertype.Middleware{river.WorkerMiddlewareFunc(withGrownStack)},
		Logger:              slog.New(zapslog.NewHandler(riverLog.Core(), zapslog.WithName("river"), zapslog.AddStacktraceAt(slog.LevelError+1))),
		FetchCooldown:       time.Millisecond,
		FetchPollInterval:   time.Minute, // the waker polls for all queues at once
		FetchOnlyKnownKinds: true,
		JobTimeout:          -1,                    // each call has a timeout of its own
		ReindexerSchedule:   river.NeverSchedule(), // only the schema's owner may reindex
	})
	if err != nil {
		return nil, fmt.Errorf("configure River: %w", err)
	}
	return client, nil
}

func (r *Relay) work(jobID int64, args jobArgs, do func(*route) error) error {
	route := r.routes[args.Provider]
	if route == nil {
		return river.JobCancel(fmt.Errorf("provider %q does not belong in this queue", args.Provider))
	}
	r.working.add(jobID)
	defer r.working.remove(jobID)
	r.waker.stir()
	defer r.waker.stir()

	switch err := do(route); {
	case errors.Is(err, gate.ErrClosed):
		return river.JobSnooze(0)
	case errors.Is(err, errCallInFlight):
		return river.JobSnooze(claimPoll)
	case errors.Is(err, store.ErrNotFound):
		return river.JobCancel(err)
	default:
		return err
	}
}

// withGrownStack has a job's stack grown once, while it is short. Doubling it at depth costs far more.
func withGrownStack(ctx context.Context, _ *rivertype.JobRow, work func(context.Context) error) error {
	growStack(0)
	return work(ctx)
}

// growStack(0) needs room for the frame, and spends no time on clearing it.
//
//go:noinline
func growStack(i int) byte {
	if i == 0 {
		return 0
	}
	var frame [8 << 10]byte
	return frame[i]
}
