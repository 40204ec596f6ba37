package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

var dueQueuesSQL = sqlFile("due_queues")

// DueQueues returns those of River's queues that have a job to fetch.
func (s *Store) DueQueues(ctx context.Context, queues []string) (due []string, err error) {
	// Planned each time, since a plan made for an empty table would scan a full one.
	if err := s.pool.QueryRow(ctx, dueQueuesSQL, pgx.QueryExecModeCacheDescribe, queues).Scan(&due); err != nil {
		return nil, fmt.Errorf("look for jobs: %w", err)
	}
	return due, nil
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
