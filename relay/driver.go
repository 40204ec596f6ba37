package relay

import (
	"context"
	"slices"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/outbox-relay/outbox-relay/internal/store"
)

// driver is River's pgx driver, with the waker as its listener and shortcuts for fetching and completing jobs.
type driver struct {
	*riverpgxv5.Driver
	relay *Relay
}

func (d driver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return d.relay.waker
}

func (d driver) GetExecutor() riverdriver.Executor {
	return executor{d.Driver.GetExecutor(), d.relay.store, d.relay.waker.heads}
}

type executor struct {
	riverdriver.Executor
	store *store.Store
	heads *heads
}

func (e executor) JobGetAvailable(ctx context.Context, fetch *riverdriver.JobGetAvailableParams) (*riverdriver.JobGetAvailableResult, error) {
	jobs, err := e.store.FetchJobs(ctx, fetch, e.heads.of(fetch.Queue))
	return &riverdriver.JobGetAvailableResult{Jobs: jobs}, err
}

// River's own statement serves every kind of ending, and reads each job back for subscribers, of
// which there are none. For a batch of plain successes that more than doubles the cost.
func (e executor) JobSetStateIfRunningMany(ctx context.Context, batch *riverdriver.JobSetStateIfRunningManyParams) ([]*rivertype.JobRow, error) {
	unfinished := func(state rivertype.JobState) bool { return state != rivertype.JobStateCompleted }
	if slices.ContainsFunc(batch.State, unfinished) || slices.Contains(batch.MetadataDoMerge, true) {
		return e.Executor.JobSetStateIfRunningMany(ctx, batch)
	}
	return nil, e.store.CompleteJobs(ctx, batch.ID)
}

// Heartbeats do the rescuer's work. Its search would read every job that ran since the oldest snapshot.
func (executor) JobGetStuck(context.Context, *riverdriver.JobGetStuckParams) ([]*rivertype.JobRow, error) {
	return nil, nil
}
