package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
)

// faultPatience is how long a fault waits for the relay to do its part.
const faultPatience = 90 * time.Second

const failover = "failover to a synchronous standby"

// fault returns once it has been healed.
type fault struct {
	name   string
	inject func(ctx context.Context, random *rand.Rand) error
}

// lanes run side by side, so their faults overlap. Within a lane they take turns.
func (c *campaign) lanes() [][]fault {
	forASpell := func(inject func(context.Context, time.Duration) error) func(context.Context, *rand.Rand) error {
		return func(ctx context.Context, random *rand.Rand) error { return inject(ctx, upTo(random, 3*time.Second)) }
	}
	return [][]fault{{
		{"Postgres crash and restart", forASpell(c.database.crash)},
		{"read-only database", forASpell(c.database.turnReadOnly)},
		{failover, forASpell(c.database.failOver)},
		{"exhausted connections", forASpell(c.database.exhaustConnections)},
	}, {
		{"kill -9", c.kill},
		{"kill -9", c.kill},
		{"rolling restart", c.restartAll},
	}, {
		{"SIGSTOP", c.freeze},
		{"lost acknowledgement of a commit", c.loseCommits},
	}, {
		{"cut database connections", c.cutDatabase},
		{"stalled database connections", c.stallDatabase},
	}, {
		{"cut provider connections", c.cutProviders},
		{"stalled provider connections", c.stallProviders},
		{"provider outage", c.failProviders},
	}}
}

// upTo returns between a third of the longest time and all of it.
func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return longest - time.Duration(random.Int64N(int64(2*longest/3)))
}

// some returns at least one.
func some[T any](random *rand.Rand, among []T) (chosen []T) {
	for _, i := range random.Perm(len(among))[:1+random.IntN(len(among))] {
		chosen = append(chosen, among[i])
	}
	return chosen
}

// during turns a condition on for each target, and off again after a spell.
func during[T any](spell time.Duration, targets []T, set func(T, bool)) {
	for _, target := range targets {
		set(target, true)
		defer set(target, false)
	}
	time.Sleep(spell)
}

func cutOff(proxy *faultproxy.Proxy, off bool) {
	if proxy.Refuse(off); off {
		proxy.Cut()
	}
}

// seize returns a replica whose lock the caller holds. Fewer lanes want one than there are replicas.
func (c *campaign) seize(random *rand.Rand) *replica {
	for i := random.IntN(len(c.replicas)); ; i++ {
		if r := c.replicas[i%len(c.replicas)]; r.mu.TryLock() {
			return r
		}
	}
}

// started leaves out a replica that is starting: it has no work to lose, and would only start again.
func (c *campaign) started() []*replica {
	return slices.DeleteFunc(slices.Clone(c.replicas), func(r *replica) bool { return r.starting.Load() })
}

func (c *campaign) kill(ctx context.Context, random *rand.Rand) error {
	r := c.seize(random)
	defer r.mu.Unlock()
	return r.restart(ctx, syscall.SIGKILL, upTo(random, time.Second))
}

func (c *campaign) restartAll(ctx context.Context, _ *rand.Rand) error {
	for _, r := range c.replicas {
		r.mu.Lock()
		err := r.restart(ctx, syscall.SIGTERM, 0)
		r.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *campaign) freeze(_ context.Context, random *rand.Rand) error {
	r := c.seize(random)
	defer r.mu.Unlock()
	return r.freeze(pick(random, []time.Duration{longestFreeze, longestFreeze, longestFreeze / 2}))
}

// loseCommits hits claims and answers, and whatever else the replica writes next, such as a fetch of jobs.
func (c *campaign) loseCommits(ctx context.Context, random *rand.Rand) error {
	r := c.seize(random)
	defer r.mu.Unlock()
	var traps []<-chan struct{}
	for range 5 {
		traps = append(traps, r.proxy.LoseCommit("UPDATE outbox.state"), r.proxy.LoseCommit(""))
	}
	for _, sprung := range traps {
		select {
		case <-sprung:
		case <-time.After(faultPatience):
			return errors.New("the replica commits no changes")
		case <-ctx.Done():
			return fmt.Errorf("wait for a commit: %w", ctx.Err())
		}
	}
	return nil
}

func (c *campaign) cutDatabase(_ context.Context, random *rand.Rand) error {
	during(upTo(random, time.Second), some(random, c.started()), func(r *replica, on bool) { cutOff(r.proxy, on) })
	return nil
}

// stallDatabase can outlast the heartbeat, so that a replica is taken for dead while it goes on calling.
func (c *campaign) stallDatabase(_ context.Context, random *rand.Rand) error {
	during(upTo(random, 8*time.Second), []*replica{pick(random, c.started())}, func(r *replica, on bool) { r.proxy.Stall(on) })
	return nil
}

func (c *campaign) cutProviders(_ context.Context, random *rand.Rand) error {
	during(upTo(random, time.Second), some(random, c.providers), func(p *provider, on bool) { cutOff(p.proxy, on) })
	return nil
}

func (c *campaign) stallProviders(_ context.Context, random *rand.Rand) error {
	during(upTo(random, longestStall), some(random, c.providers), func(p *provider, on bool) { p.proxy.Stall(on) })
	return nil
}

func (c *campaign) failProviders(_ context.Context, random *rand.Rand) error {
	during(upTo(random, 3*time.Second), some(random, c.providers), (*provider).SetOutage)
	return nil
}
