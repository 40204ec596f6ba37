package compat

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

func TestABinaryRefusesASchemaThatItCannotServe(t *testing.T) {
	t.Parallel()
	s := newShop(t, relaytest.New(t))
	s.hotel.Order("o-1")

	s.Exec("UPDATE outbox.schema_version SET format = $1, oldest_binary = $1", schema.Format+1)
	for _, command := range []string{"run", "migrate", "recover", "status"} {
		assert.Contains(t, s.fails(command), "upgrade outbox-relay", command)
	}
	s.Exec("UPDATE outbox.schema_version SET format = $1, oldest_binary = $1", schema.Format-1)
	assert.Contains(t, s.fails("run"), `run "outbox-relay migrate"`)
	assert.Zero(t, s.hotel.Stats().Calls)
}

// The old replica is this binary on a schema that a later version has added to.
func TestOldAndNewReplicasWorkSideBySide(t *testing.T) {
	t.Parallel()
	s := newShop(t, relaytest.New(t))
	old := s.StartProcess()
	s.requireMainJob("before")

	for _, table := range []string{"reservation", "state", "request", "event", "replica", "provider", "tally", "river_job"} {
		s.Exec("ALTER TABLE outbox." + table + " ADD later text")
	}
	s.Exec("UPDATE outbox.schema_version SET format = format + 1")
	s.requireMainJob("migrated")
	s.requireServes(old)
	s.hotel.Order("in-flight", simulator.HoldAfter)
	s.hotel.AwaitHeldCalls(1)

	// The new configuration has a provider that the old replica must leave alone.
	airline := s.AddProvider(simulator.Config{}, simulator.Block{Name: "airline"})
	airline.OrderMany("flight", 20)
	s.succeeds("migrate", "--database-url", s.URL)
	s.StartProcess()
	airline.AwaitStatus("flight-20", outbox.Confirmed)
	for i := range 20 {
		if i == 10 {
			old.Signal(syscall.SIGTERM)
		}
		s.hotel.OrderMany(fmt.Sprint("during-", i), 10)
	}
	s.hotel.Release()
	assert.Zero(t, old.Wait())

	s.requireMainJob("after")
	airline.RequireLedgerAgrees()
	assert.Equal(t, []string{"create confirmed"}, s.hotel.History("in-flight")[:1])
	assert.Zero(t, s.Count("SELECT count(*) FROM outbox.reservations WHERE key ~ '^(during|flight)' AND (attempts, status) <> (1, 'CONFIRMED')"))
	assert.Equal(t, schema.Format+1, s.Count("SELECT format FROM outbox.schema_version"), "an older migrate changes nothing")
}
