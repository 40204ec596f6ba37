package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// DeadAfter is how long a replica may miss its heartbeats before its jobs are replaced.
const DeadAfter = 5 * time.Second

// Presence is what a replica says about itself.
type Presence struct {
	Version      string
	Providers    []string
	OpenBreakers []string
}

// Pulse is what a heartbeat learns.
type Pulse struct {
	At          time.Time // by the database's clock
	Paused      []string  // providers
	Owed        []string  // providers with a write-back that is due
	Reachable   []string  // providers whose breaker is open here, and closed on another replica
	SomeoneDied bool
}

var (
	beatSQL = sqlFile("beat")
	reapSQL = sqlFile("reap")
)

// Beat says that this replica lives.
func (s *Store) Beat(ctx context.Context, p Presence) (Pulse, error) {
	var pulse Pulse
	// Planned each time, since a plan made for an empty table would scan a full one.
	err := s.heartbeats.QueryRow(ctx, beatSQL, pgx.QueryExecModeCacheDescribe,
		s.options.Replica, p.Version, p.Providers, p.OpenBreakers, DeadAfter,
	).Scan(&pulse.At, &pulse.Paused, &pulse.Owed, &pulse.Reachable, &pulse.SomeoneDied)
	if err != nil {
		// The other connections are likely to be as broken, or to lead to a server that is no longer the primary.
		s.heartbeats.Reset()
		s.pool.Reset()
		return pulse, fmt.Errorf("send a heartbeat: %w", err)
	}
	return pulse, nil
}

// Leave says that this replica has stopped.
func (s *Store) Leave(ctx context.Context) error {
	if _, err := s.heartbeats.Exec(ctx, "DELETE FROM outbox.replica WHERE id = $1", s.options.Replica); err != nil {
		return fmt.Errorf("sign off: %w", err)
	}
	return nil
}

// LiveReplicas counts the replicas that are running.
func (s *Store) LiveReplicas(ctx context.Context) (count int, err error) {
	err = s.pool.QueryRow(ctx, "SELECT count(*) FROM outbox.replica WHERE seen_at > now() - $1::interval", DeadAfter).Scan(&count)
	if err != nil {
		return 0, fmt.Errorf("count live replicas: %w", err)
	}
	return count, nil
}

// EndDeadSessions ends the transactions of dead replicas. A frozen one would hold its locks until it thawed.
func (s *Store) EndDeadSessions(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		SELECT pg_terminate_backend(a.pid, 500) FROM pg_stat_activity a
		WHERE a.xact_start IS NOT NULL AND a.usename = current_user AND a.pid <> pg_backend_pid()
		  AND a.application_name IN (SELECT $1 || id FROM outbox.replica WHERE seen_at <= now() - $2::interval)`,
		sessionPrefix, DeadAfter)
	if err != nil {
		return fmt.Errorf("end the sessions of dead replicas: %w", err)
	}
	return nil
}

// Reap ends the running jobs that nobody works, and has each one's reservation tended. They are a
// dead replica's, or this one's if it fetched them well before a time and is not working them.
func (s *Store) Reap(ctx context.Context, before time.Time, working []int64) (jobs int, err error) {
	err = s.transact(ctx, func(b *pgx.Batch) {
		b.Queue(reapSQL, s.options.Replica, DeadAfter, before, working).
			QueryRow(func(row pgx.Row) error { return row.Scan(&jobs) })
	})
	if err != nil {
		return 0, fmt.Errorf("replace the jobs of dead replicas: %w", err)
	}
	return jobs, nil
}
