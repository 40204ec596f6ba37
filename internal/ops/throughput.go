package ops

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Period is what one provider settled in one step of time.
type Period struct {
	Provider  string    `json:"provider"`
	Start     time.Time `json:"start"`
	Confirmed int64     `json:"confirmed"`
	Rejected  int64     `json:"rejected"`
	Cancelled int64     `json:"cancelled"`
	// MeanSeconds is the mean time from due to confirmed or rejected.
	MeanSeconds float64 `json:"mean_seconds"`
}

// Throughput returns, for each provider by name, its last count periods, oldest first. The last is
// still running. A step is whole minutes, and the last 24 hours are kept.
func (s *Service) Throughput(ctx context.Context, step time.Duration, count int) (map[string][]Period, error) {
	args := pgx.NamedArgs{"minutes": max(1, int(step.Minutes())), "count": count}
	periods, err := query(ctx, s.db, "throughput", args, pgx.RowToStructByName[Period])
	if err != nil {
		return nil, err
	}
	byProvider := map[string][]Period{}
	for _, period := range periods {
		byProvider[period.Provider] = append(byProvider[period.Provider], period)
	}
	return byProvider, nil
}
