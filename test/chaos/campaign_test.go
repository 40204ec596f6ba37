// Package chaos runs three real replicas under load while it breaks them, their database and their
// providers, and then checks the promises against the providers' own ledgers. It touches only
// processes and sockets that it started.
package chaos

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

var (
	leastOrders = flag.Int("orders", 2000, "commit at least this many orders")
	leastFaults = flag.Int("faults", 15, "inject at least this many faults, and each kind at least once")
	duration    = flag.Duration("duration", 15*time.Second, "spread the orders and faults over about this long")
	seed        = flag.Uint64("seed", 1, "chooses the orders and faults; their timing still varies")
)

const (
	replicaCount, producerCount = 3, 4
	// restPatience is how long the relay may make no progress once the faults have stopped.
	restPatience = 2 * time.Minute
)

//go:embed service.sql
var serviceSQL string

func TestMain(m *testing.M) { relaytest.Main(m) }

type campaign struct {
	t         *testing.T
	began     time.Time
	database  *database
	service   *pgxpool.Pool
	providers []*provider
	replicas  []*replica
	producers []*producer

	orders atomic.Int64
	mu     sync.Mutex
	faults map[string]int // how often each kind was injected and healed
}

func TestNoFaultBreaksAPromise(t *testing.T) {
	t.Parallel()
	c := newCampaign(t)
	require.NoError(t, c.run())
	faulty, bookedUnderFaults := time.Since(c.began), c.bookings()
	c.comeToRest()
	rest := time.Since(c.began) - faulty
	for _, r := range c.replicas {
		require.NoError(t, r.stop(syscall.SIGTERM))
	}

	all := c.stories()
	found := all.check()
	t.Logf("seed %d: %d orders and %d faults in %s, then %s to come to rest",
		*seed, c.orders.Load(), c.faultCount(), faulty.Round(time.Second), rest.Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(c.faults)) {
		t.Logf("%6d %s", c.faults[name], name)
	}
	t.Logf("%d of %d bookings were made before the faults stopped", bookedUnderFaults, c.bookings())
	t.Log(c.summary())
	for _, kind := range breaches {
		keys := found.keys[kind]
		t.Logf("%6d %s", len(keys), kind)
		for _, key := range keys[:min(len(keys), 3)] {
			t.Errorf("%s: %s", kind, c.describe(key, all[key]))
		}
	}
	t.Logf("settled with no person: %s with a lookup, %s without", found.withLookup, found.withoutLookup)
	assert.GreaterOrEqual(t, found.withLookup.percent(), 99.0)
}

func newCampaign(t *testing.T) *campaign {
	c := &campaign{t: t, database: startDatabase(t), faults: map[string]int{}}
	var config string
	c.providers, config = startProviders(t, *seed)
	_, serviceURL := c.database.door(t, nil)
	c.service = pgtest.NewPool(t, serviceURL)
	var names []string
	for _, p := range c.providers {
		names = append(names, p.name)
	}
	require.NoError(t, schema.Migrate(t.Context(), c.service, names...))
	require.NoError(t, c.database.exec(t.Context(), serviceSQL))

	dir, err := os.MkdirTemp("", "outbox-chaos-") //nolint:usetesting // It is kept after a failure.
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the replicas' logs are in", dir)
		} else {
			assert.NoError(t, os.RemoveAll(dir))
		}
	})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "relay.yaml"), []byte(config), 0o600))
	for i := range replicaCount {
		r := &replica{binary: relaytest.Binary(t), dir: dir, name: fmt.Sprint("replica", i+1)}
		r.proxy, r.databaseURL = c.database.door(t, url.UserPassword("relay", "relay"))
		c.replicas = append(c.replicas, r)
	}
	for i := range producerCount {
		c.producers = append(c.producers, &producer{
			name: fmt.Sprint("p", i+1), random: rand.New(rand.NewPCG(*seed, uint64(100+i))),
			db: c.service, providers: c.providers, wishes: map[string]wish{},
		})
	}
	return c
}

// run returns when there have been enough orders and faults, and every fault is healed.
func (c *campaign) run() error {
	// The replicas live until the test ends, unless the campaign takes far too long.
	ctx, abandon := context.WithTimeout(c.t.Context(), 10**duration+5*time.Minute)
	c.t.Cleanup(abandon)
	var failure error
	var failed sync.Once
	spawn := func(group *sync.WaitGroup, work func() error) {
		group.Go(func() {
			if err := work(); err != nil {
				failed.Do(func() { failure = err })
				abandon()
			}
		})
	}

	var starting, faulting, ordering sync.WaitGroup
	for _, r := range c.replicas {
		spawn(&starting, func() error { return r.start(ctx) })
	}
	starting.Wait()
	c.began = time.Now()
	var healed atomic.Bool
	for _, p := range c.producers {
		spawn(&ordering, func() error { return c.produce(ctx, p, &healed) })
	}
	lanes := c.lanes()
	for i, lane := range lanes {
		pause := *duration * time.Duration(len(lanes)) / time.Duration(2*max(*leastFaults, 1))
		spawn(&faulting, func() error { return c.torment(ctx, lane, rand.New(rand.NewPCG(*seed, uint64(i))), pause) })
	}
	faulting.Wait()
	healed.Store(true)
	ordering.Wait()
	return failure
}

// produce keeps to a steady rate, and catches up after an outage.
func (c *campaign) produce(ctx context.Context, p *producer, stop *atomic.Bool) error {
	spacing := *duration * producerCount / time.Duration(*leastOrders)
	for due := c.began; sleep(ctx, time.Until(due)) && !stop.Load(); {
		if p.baskets%10 == 0 && c.hasBacklog(ctx) {
			sleep(ctx, 500*time.Millisecond)
			continue
		}
		committed, err := p.order(ctx)
		if err != nil {
			return err
		}
		c.orders.Add(int64(committed))
		due = due.Add(time.Duration(committed) * spacing)
	}
	return ctx.Err()
}

// hasBacklog holds the producers back on a slow machine, where most orders would else be worked after the faults.
func (c *campaign) hasBacklog(ctx context.Context) bool {
	result, err := c.service.Exec(ctx, "SELECT FROM outbox.river_job WHERE state = 'available' AND scheduled_at < now() OFFSET 5000 LIMIT 1")
	return err == nil && result.RowsAffected() > 0
}

// torment injects each of a lane's faults once, and then goes on until the campaign has had enough.
func (c *campaign) torment(ctx context.Context, lane []fault, random *rand.Rand, pause time.Duration) error {
	for round := 0; ; round++ {
		for _, i := range random.Perm(len(lane)) {
			if lane[i].name == failover && round%3 > 0 { // each copies the whole database
				continue
			}
			if !sleep(ctx, upTo(random, pause)) {
				return ctx.Err()
			}
			if round > 0 && c.faultCount() >= *leastFaults && c.orders.Load() >= int64(*leastOrders) {
				return nil
			}
			began := time.Now()
			if err := lane[i].inject(ctx, random); err != nil {
				return fmt.Errorf("%s: %w", lane[i].name, err)
			}
			c.t.Logf("%s, for %4.1f s: %s", began.UTC().Format("15:04:05.000"), time.Since(began).Seconds(), lane[i].name)
			c.mu.Lock()
			c.faults[lane[i].name]++
			c.mu.Unlock()
		}
	}
}

func (c *campaign) faultCount() (total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, count := range c.faults {
		total += count
	}
	return total
}
