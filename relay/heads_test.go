package relay

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const quickPoll, pollTimeout = 200 * time.Microsecond, 10 * time.Second

// pollCosts stands in for a database, on synctest's clock.
type pollCosts struct {
	full, fromHead time.Duration
	fullPolls      int
}

func (c *pollCosts) search(_ context.Context, _ []string, from headsByQueue) (headsByQueue, []string, error) {
	cost := c.fromHead
	if from["q"].At.IsZero() {
		cost = c.full
		c.fullPolls++
	}
	time.Sleep(min(cost, pollTimeout))
	if cost > pollTimeout {
		return nil, nil, context.DeadlineExceeded
	}
	return headsByQueue{"q": {At: time.Now()}}, []string{"q"}, nil
}

// pollFor polls as often as the heads allow, and counts the polls that found the job.
func pollFor(t *testing.T, h *heads, d time.Duration) (found int) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(max(h.rest, shortestPollWait)) {
		due, _ := h.poll(t.Context(), []string{"q"})
		found += len(due)
	}
	return found
}

func TestSlowFullPollsLeaveTimeForQuickOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		costs := &pollCosts{full: 15 * time.Millisecond, fromHead: quickPoll}
		h := newHeads(costs.search)
		for range 5 { // idle, so that each is a full one
			pollFor(t, h, time.Millisecond)
			time.Sleep(longestPollWait)
		}
		costs.fullPolls = 0
		require.Greater(t, pollFor(t, h, time.Second), 200)
		require.InDelta(t, 3, costs.fullPolls, 1)
	})
}

func TestPollsSpeedUpAgainAfterABusySpell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		costs := &pollCosts{full: 20 * time.Millisecond, fromHead: 20 * time.Millisecond}
		h := newHeads(costs.search)
		require.Less(t, pollFor(t, h, 4*time.Second), 15)
		costs.full, costs.fromHead = quickPoll, quickPoll
		require.Greater(t, pollFor(t, h, 2*time.Second), 200)
	})
}

func TestANewReplicaFindsNewJobsThoughEveryFullPollTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		costs := &pollCosts{full: time.Hour, fromHead: quickPoll}
		h := newHeads(costs.search)
		require.Greater(t, pollFor(t, h, 2*time.Minute), 10_000)
		require.NotZero(t, h.of("q"))
		require.Equal(t, 4, costs.fullPolls)
	})
}
