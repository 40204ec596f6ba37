package compat

import (
	"context"
	"testing"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestAnOwnerWithoutSuperuserRightsInstalls(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]func(s shop, ownerURL string){
		"by migrate": func(s shop, ownerURL string) { s.succeeds("migrate", "--database-url", ownerURL) },
		"from printed SQL": func(s shop, ownerURL string) {
			script := s.succeeds("migrate", "--print", "--database-url=")
			_, err := pgtest.NewPool(s.t, ownerURL).Exec(s.t.Context(), script)
			require.NoError(s.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, relaytest.New(t))
			owner, ownerURL := pgtest.NewRole(t, s.URL)
			s.Exec("DROP SCHEMA outbox CASCADE; GRANT CREATE ON DATABASE " + s.DB.Config().ConnConfig.Database + " TO " + owner)
			assert.Contains(t, s.fails("run"), `run "outbox-relay migrate"`)

			install(s, ownerURL)
			assert.Contains(t, s.fails("run"), "outbox.grant_access")
			_, err := pgtest.NewPool(t, ownerURL).Exec(t.Context(), "SELECT outbox.grant_access($1, 'relay')", s.RelayRole)
			require.NoError(t, err)

			replica := s.StartProcess()
			s.requireMainJob("o")
			s.requireServes(replica)
		})
	}
}

type email struct{}

func (email) Kind() string { return "email" }

func TestAServicesOwnRiverIsLeftAlone(t *testing.T) {
	t.Parallel()
	databaseURL := pgtest.NewDatabase(t)
	driver := riverpgxv5.New(pgtest.NewPool(t, databaseURL))
	migrator, err := rivermigrate.New(driver, nil)
	require.NoError(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(t, err)
	const shapeSQL = `SELECT ARRAY(
		SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename = 'river_job' UNION
		SELECT conname::text FROM pg_constraint WHERE conrelid = 'public.river_job'::regclass ORDER BY 1)`
	var shape []string
	require.NoError(t, driver.GetExecutor().QueryRow(t.Context(), shapeSQL).Scan(&shape))

	// Even a queue of the same name is its own.
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[email]) error { return nil }))
	client, err := river.NewClient(driver, &river.Config{
		ID: "service", Workers: workers, Queues: map[string]river.QueueConfig{"first_hotel": {MaxWorkers: 1}},
	})
	require.NoError(t, err)
	require.NoError(t, client.Start(context.Background()))
	t.Cleanup(func() { assert.NoError(t, client.Stop(context.Background())) })

	s := newShop(t, relaytest.NewAt(t, databaseURL))
	replica := s.StartProcess()
	_, err = client.Insert(t.Context(), email{}, &river.InsertOpts{Queue: "first_hotel"})
	require.NoError(t, err)
	s.requireMainJob("o")

	s.AwaitSQL("SELECT array_agg(kind || ' ' || state) = '{email completed}' FROM public.river_job")
	s.AwaitSQL("SELECT a.leader_id = 'service' AND b.leader_id = $1 FROM public.river_leader a, outbox.river_leader b", replica.ID)
	assert.Equal(t, shape, relaytest.Value[[]string](s.World, shapeSQL))
}

func TestWorkGoesOnAfterPgDumpAndRestore(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	s := newShop(t, relaytest.NewAt(t, server.URL("postgres")))
	replica := s.StartRelay()
	s.requireMainJob("before")
	s.hotel.Configure(func(c *simulator.Config) { c.Hook = failLookups })
	s.hotel.Order("in-doubt", simulator.CachedError)
	s.hotel.AwaitStatus("in-doubt", outbox.Unknown)
	replica.Stop()
	s.hotel.Configure(func(c *simulator.Config) { c.Hook = nil })
	s.hotel.Order("waiting")

	const accessSQL = `SELECT ARRAY(
		SELECT oid::regprocedure || coalesce(proacl::text, '') FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace ORDER BY 1)`
	access := relaytest.Value[[]string](s.World, accessSQL)
	dump := runClient(t, server, "", "pg_dump", "--format=custom", s.URL)
	s.Exec("DROP SCHEMA outbox CASCADE; DROP TABLE orders")
	runClient(t, server, dump, "pg_restore", "--exit-on-error", "--dbname", s.URL)
	s.DB.Reset()
	assert.Equal(t, access, relaytest.Value[[]string](s.World, accessSQL))
	s.succeeds("migrate", "--database-url", s.URL)

	s.StartProcess()
	s.requireMainJob("after")
	s.hotel.AwaitStatus("in-doubt", outbox.Confirmed)
	s.hotel.AwaitStatus("waiting", outbox.Confirmed)
}

func failLookups(call simulator.Request) simulator.Fault {
	if call.Operation == simulator.Lookup {
		return simulator.ErrorBefore
	}
	return simulator.NoFault
}
