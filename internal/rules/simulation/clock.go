package simulation

import (
	"slices"
	"sort"
	"time"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// clock jumps from one timer to the next. Timers for the same instant fire in the order they were set.
type clock struct {
	now    time.Time
	timers []timer // the next to fire is last
}

type timer struct {
	at   time.Time
	fire func()
}

func (c *clock) at(at time.Time, fire func()) {
	at = later(at, c.now)
	i := sort.Search(len(c.timers), func(i int) bool { return !c.timers[i].at.After(at) })
	c.timers = slices.Insert(c.timers, i, timer{at, fire})
}

func (c *clock) after(wait time.Duration, fire func()) {
	c.at(c.now.Add(wait), fire)
}

// step fires the next timer, or moves to end if none is due by then.
func (c *clock) step(end time.Time) bool {
	last := len(c.timers) - 1
	if last < 0 || c.timers[last].at.After(end) {
		c.now = end
		return false
	}
	next := c.timers[last]
	c.timers, c.now = c.timers[:last], next.at
	next.fire()
	return true
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
