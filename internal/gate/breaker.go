package gate

import "time"

// The wait between probes doubles from the first to the longest.
const (
	firstProbeWait   = 500 * time.Millisecond
	longestProbeWait = 4 * time.Second
)

// breaker opens after failures in a row. The row is in the order that the calls started: timeouts
// end together, long after the calls that worked beside them.
type breaker struct {
	threshold   int
	failures    int
	lastSuccess uint64 // the number of the latest call that worked

	open         bool
	mayProbe     bool
	lastProbe    uint64 // its call's number
	probedRepeat bool   // the last probe was not a first call
	probeWait    time.Duration
	timer        *time.Timer
}

// failed reports whether this failure opened the breaker.
func (b *breaker) failed(number uint64) bool {
	if number < b.lastSuccess || b.open {
		return false
	}
	b.failures++
	b.open = b.failures >= b.threshold
	return b.open
}

func (b *breaker) succeeded(number uint64) {
	b.lastSuccess = max(b.lastSuccess, number)
	b.failures, b.open, b.mayProbe, b.probeWait = 0, false, false, 0
}

func (b *breaker) nextProbe() time.Duration {
	b.probeWait = min(max(2*b.probeWait, firstProbeWait), longestProbeWait)
	return b.probeWait
}
