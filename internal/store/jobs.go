package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// Head is the place in a queue before which no job was waiting. The zero Head is the queue's start.
// Searching from it skips the entries of finished jobs, which an old snapshot can keep without limit.
type Head struct {
	At    time.Time
	JobID int64
}

var (
	queueHeadsSQL = sqlFile("queue_heads")
	fetchSQL      = sqlFile("fetch")
)

// QueueHeads searches each queue from its head in from. It returns the new heads, and the queues
// that have a job to fetch.
func (s *Store) QueueHeads(ctx context.Context, queues []string, from map[string]Head) (heads map[string]Head, due []string, _ error) {
	// Planned each time, since a plan made for an empty table would scan a full one.
	rows, _ := s.pool.Query(ctx, queueHeadsSQL, pgx.QueryExecModeCacheDescribe, queues,
		columnOf(queues, func(queue string) time.Time { return from[queue].At }),
		columnOf(queues, func(queue string) int64 { return from[queue].JobID }))
	heads = make(map[string]Head, len(queues))
	var (
		queue string
		isDue bool
		head  Head
	)
	_, err := pgx.ForEachRow(rows, []any{&queue, &isDue, &head.At, &head.JobID}, func() error {
		if heads[queue] = head; isDue {
			due = append(due, queue)
		}
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("look for jobs: %w", err)
	}
	return heads, due, nil
}

// FetchJobs marks a queue's next due jobs as running, and returns what River needs to work them.
func (s *Store) FetchJobs(ctx context.Context, fetch *riverdriver.JobGetAvailableParams, from Head) (jobs []*rivertype.JobRow, _ error) {
	job := rivertype.JobRow{Queue: fetch.Queue, State: rivertype.JobStateRunning}
	var failures int
	columns := []any{&job.ID, &job.Kind, &job.EncodedArgs, &job.Metadata, &job.ScheduledAt, &job.Attempt, &job.MaxAttempts, &failures}
	err := s.transact(ctx, func(b *pgx.Batch) {
		b.Queue(fetchSQL, fetch.Queue, from.At, from.JobID, fetch.MaxToLock, fetch.Kind, fetch.ClientID, fetch.MaxAttemptedBy).
			Query(func(rows pgx.Rows) error {
				_, err := pgx.ForEachRow(rows, columns, func() error {
					fetched := job
					fetched.Errors = make([]rivertype.AttemptError, failures) // River's backoff only counts them
					jobs = append(jobs, &fetched)
					return nil
				})
				return err
			})
	})
	if err != nil {
		return nil, fmt.Errorf("fetch jobs: %w", err)
	}
	return jobs, nil
}

// CompleteJobs marks as completed those of River's jobs that are still running.
func (s *Store) CompleteJobs(ctx context.Context, ids []int64) error {
	err := s.transact(ctx, func(b *pgx.Batch) {
		// IS TRUE keeps the planner from walking the index of running jobs, which is full of dead ones.
		b.Queue(`UPDATE outbox.river_job SET state = 'completed', finalized_at = now()
		         WHERE id = ANY ($1) AND (state = 'running') IS TRUE`, ids)
	})
	if err != nil {
		return fmt.Errorf("complete jobs: %w", err)
	}
	return nil
}

// quietSpell is how long a listening connection may be silent before it is checked.
const quietSpell = 10 * time.Second

// Listen passes on River's notifications until its connection fails or ctx ends.
func (s *Store) Listen(ctx context.Context, notify func(topic, payload string)) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("connect to listen: %w", err)
	}
	defer func() { _ = conn.Close(ctx) }()

	for {
		// Listening again changes nothing, and fails if the connection has stalled.
		_, err := conn.Exec(ctx, `LISTEN "outbox.river_insert"; LISTEN "outbox.river_control"; LISTEN "outbox.river_leadership"`)
		if err != nil {
			return fmt.Errorf("listen: %w", err)
		}
		spell, cancel := context.WithTimeout(ctx, quietSpell)
		for spell.Err() == nil {
			notification, err := conn.WaitForNotification(spell)
			if err != nil {
				break
			}
			notify(strings.TrimPrefix(notification.Channel, "outbox."), notification.Payload)
		}
		cancel()
	}
}
