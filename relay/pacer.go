package relay

import "time"

// pacer keeps a repeated query from costing much when the database is busy, or full of dead rows.
type pacer struct{ last time.Duration }

// rest returns how long to wait after a run. One slow run alone, as on a new connection, does not count.
func (p *pacer) rest(took time.Duration) time.Duration {
	const timesAsLong, longest = 20, 30 * time.Second
	rest := timesAsLong * min(took, p.last)
	p.last = took
	return min(rest, longest)
}
