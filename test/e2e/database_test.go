package e2e

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
)

// The provider neither deduplicates nor looks up, so only the answer that the relay holds can confirm.
func TestASuccessIsRecordedThoughTheDatabaseFailsMeanwhile(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: time.Minute})
	var proxy *faultproxy.Proxy
	proxy, s.RelayURL = faultproxy.ForURL(t, s.RelayURL)
	replica := s.StartRelay()
	failures := func() int { return replica.Logs.FilterMessageSnippet("the database failed").Len() }
	answerAndFail := func() {
		before := failures()
		hotel.Release()
		s.Await("recording has failed twice", func() bool { return failures() >= before+2 })
	}

	for key, fail := range map[string]func(){
		"unreachable": func() {
			proxy.Refuse(true)
			proxy.Cut()
			answerAndFail()
			proxy.Refuse(false)
		},
		"disk-full": func() {
			s.Exec(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
				CREATE TRIGGER fail BEFORE INSERT ON outbox.event EXECUTE FUNCTION fail()`)
			answerAndFail()
			s.Exec("DROP FUNCTION fail CASCADE")
		},
		"commit-unacknowledged": func() {
			lost := proxy.LoseCommit("INSERT INTO outbox.event")
			hotel.Release()
			<-lost
		},
	} {
		hotel.Order(key, sim.HoldAfter)
		hotel.AwaitHeldCalls(1)
		fail()
		s.AwaitSettled()
		require.Equal(t, []string{"create confirmed"}, hotel.History(key), key)
		require.Len(t, hotel.Calls(key), 1, key)
	}
	s.RequireOrdersAgree()
}

func TestAFailedFirstHeartbeatDoesNotEndTheRelay(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	blocker := s.Begin()
	_, err := blocker.Exec(t.Context(), "LOCK outbox.replica")
	require.NoError(t, err)
	unblock := sync.OnceValue(func() error { return blocker.Rollback(t.Context()) })
	s.StartRelay(func(o *relay.Options) {
		o.Logger = o.Logger.WithOptions(zap.Hooks(func(zapcore.Entry) error { return unblock() })) // at its first warning
	})
	hotel.Order("o-1")
	hotel.AwaitStatus("o-1", outbox.Confirmed)
}

func TestSlowCallsHoldNoConnection(t *testing.T) {
	t.Parallel()
	const calls, connections = 500, 4
	s := newShop(t)
	slow := sim.Config{Hook: sim.Script{sim.Create: {sim.HoldAfter}}.Hook()}
	idleInTransaction := func(user string) int {
		return s.Count(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND usename = $1 AND state LIKE 'idle in transaction%'`, user)
	}

	t.Log("the naive way: four calls take the whole pool")
	naive := sim.New(t, slow)
	config, err := pgxpool.ParseConfig(s.URL)
	require.NoError(t, err)
	config.MaxConns = connections
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var requests sync.WaitGroup
	for i := range calls {
		requests.Go(func() {
			assert.Error(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				return placeNaively(ctx, tx, naive, fmt.Sprint("naive-", i), time.Hour)
			}))
		})
	}
	s.Await("the pool is taken", func() bool { return naive.Stats().Waiting == connections })
	require.Equal(t, connections, idleInTransaction(config.ConnConfig.User))
	briefly, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, pool.Ping(briefly), context.DeadlineExceeded, "other work is stuck")
	giveUp()
	requests.Wait()

	t.Log("the relay")
	hotel := s.provider(slow, sim.Block{Timeout: 5 * time.Minute, Extra: "concurrency: 600"})
	s.StartRelay(func(o *relay.Options) { o.Connections = connections })
	hotel.OrderMany("slow", calls)
	hotel.AwaitHeldCalls(calls)
	hotel.Configure(func(c *sim.Config) { c.Hook = nil })
	hotel.Order("quick")
	hotel.AwaitStatus("quick", outbox.Confirmed)
	// River's own upkeep opens a transaction for an instant now and then.
	s.Await("no session is idle in a transaction", func() bool { return idleInTransaction(s.RelayRole) == 0 })
	s.Exec(`SET LOCAL lock_timeout = '1min';
		SELECT FROM orders FOR UPDATE; SELECT FROM outbox.state FOR UPDATE; SELECT FROM outbox.river_job FOR UPDATE`)
	s.AwaitSQL("SELECT count(*) <= $1 FROM pg_stat_activity WHERE usename = $2", connections+2, s.RelayRole)
	require.Equal(t, calls, hotel.Stats().Waiting)

	hotel.Release()
	s.AwaitSettled()
	require.Equal(t, calls+1, hotel.Stats().Calls)
	s.RequireOrdersAgree()
}

func TestClaimsAreDurableAndReadCommittedWhateverTheDatabasesDefaults(t *testing.T) {
	t.Parallel()
	s := newShop(t, `DO $$ BEGIN
		EXECUTE format('ALTER DATABASE %1$I SET default_transaction_isolation = serializable;
		                ALTER DATABASE %1$I SET synchronous_commit = off', current_database());
	END $$`)
	require.Equal(t, "serializable off", relaytest.Value[string](s.World,
		"SELECT current_setting('transaction_isolation') || ' ' || current_setting('synchronous_commit')"))
	s.Exec(`CREATE TABLE seen (settings text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
			INSERT INTO seen VALUES (current_setting('transaction_isolation') || ' ' || current_setting('synchronous_commit'));
			RETURN NULL;
		END $$;
		CREATE TRIGGER note AFTER UPDATE ON outbox.state EXECUTE FUNCTION note();
		CREATE TRIGGER note AFTER UPDATE ON outbox.state_open EXECUTE FUNCTION note()`)
	hotel := s.provider(sim.Config{Rates: sim.Rates{sim.Create: {sim.DropAfter: 0.1}}},
		sim.Block{Lookup: true, Extra: "concurrency: 10\nrate_limit: 1000/s"})
	s.StartRelay()
	// Behind a pooler the relay can set nothing for a whole session.
	s.StartRelay(func(o *relay.Options) { o.TransactionPooler = true })
	hotel.OrderMany("o", 200)
	s.AwaitSettled()

	require.Equal(t, 200, hotel.Stats().Bookings)
	require.Equal(t, []string{"read committed on"}, relaytest.Value[[]string](s.World, "SELECT array_agg(DISTINCT settings) FROM seen"))
	s.RequireOrdersAgree()
}

func TestTimesComeFromTheDatabasesClock(t *testing.T) {
	t.Parallel()
	s := newShop(t, `
		ALTER FUNCTION pg_catalog.now RENAME TO true_now;
		ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO true_clock;
		CREATE FUNCTION pg_catalog.now() RETURNS timestamptz STABLE RETURN true_now() + interval '1 hour';
		CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz RETURN true_clock() + interval '1 hour'`)
	hotel := s.hotel()
	s.StartRelay()
	soon := time.Now().Add(30 * time.Minute) // which the database has passed
	hotel.Place(outbox.Request{Key: "due", RunAt: soon}, sim.DropAfter)
	hotel.Place(outbox.Request{Key: "expired", Deadline: soon})
	s.AwaitSettled()

	require.Len(t, hotel.Held("due"), 1)
	require.Empty(t, hotel.Calls("expired"))
	require.True(t, s.at("least(last_attempt_at, settled_at)", "due").After(soon))
	require.Zero(t, s.Count("SELECT count(*) FROM outbox.history WHERE at < $1", soon))
}

func TestAfterARestoreNothingIsBookedAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Lookup: true, Timeout: timeout, MaxLag: maxLag})
	hotel.Order("booked-since")
	hotel.Place(outbox.Request{Key: "never-sent", RunAt: time.Now().Add(time.Hour)})
	s.Exec("CREATE TABLE old_state AS TABLE outbox.state; CREATE TABLE old_jobs AS TABLE outbox.river_job")
	replica := s.StartRelay()
	hotel.AwaitStatus("booked-since", outbox.Confirmed)

	recovery, err := relay.New(t.Context(), s.Options())
	require.NoError(t, err)
	defer recovery.Close()
	_, err = recovery.Recover(t.Context())
	require.ErrorContains(t, err, "replicas are running")
	replica.Stop()
	s.Exec(`TRUNCATE outbox.state, outbox.river_job, outbox.event; UPDATE orders SET status = 'PENDING', ref = NULL;
		INSERT INTO outbox.state TABLE old_state; INSERT INTO outbox.river_job TABLE old_jobs`)
	visited, err := recovery.Recover(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, visited)

	s.StartRelay()
	hotel.AwaitStatus("booked-since", outbox.Confirmed)
	require.Equal(t, outbox.Unknown, hotel.AwaitReview("never-sent", "restored").Status)
	require.Len(t, hotel.Calls("booked-since", sim.Create), 1)
	require.Empty(t, hotel.Calls("never-sent", sim.Create))
}

func TestTheHistoryKeepsItsFirstAndLastLinesAndEveryVerdict(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{})
	s.StartRelay()
	hotel.Order("o-1", sim.DropAfter)
	hotel.AwaitReview("o-1", "unresolved")
	addLines := func(count int) {
		s.Exec("SELECT outbox.cancel('hotel', 'o-1', 'line ' || i) FROM generate_series(1, $1) i", count)
		s.AwaitSQL("NOT EXISTS (SELECT FROM outbox.request)")
	}
	addLines(150)
	require.NoError(t, hotel.Resolve("o-1", "resume", ""))
	addLines(1000)

	lines := hotel.History("o-1")
	require.Len(t, lines, 100+1+900)
	require.Equal(t, "create unknown", lines[0])
	require.Equal(t, "resolve resume", lines[100])
	require.Equal(t, "line 1000", relaytest.Value[string](s.World, "SELECT detail FROM outbox.history ORDER BY seq DESC LIMIT 1"))
}
