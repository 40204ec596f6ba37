package ops

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

func TestOverviewAgreesWithTheView(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	db.exec(`INSERT INTO outbox.replica (id, version, providers, open_breakers, seen_at) VALUES
		('a', '1', '{hotel,payments}', '{hotel}', now() + interval '1 hour'), ('b', '1', '{hotel}', '{}', now() + interval '1 hour'),
		('dead', '1', '{hotel,rare}', '{hotel}', now() - interval '6 seconds')`)
	db.exec("INSERT INTO outbox.river_queue (name, updated_at, paused_at) VALUES ('first_hotel', now(), NULL), ('followup_hotel', now(), now())")
	db.exec("SELECT outbox.enqueue('rare', 'later', '{}', run_at => now() + interval '1 day')")

	overview, err := viewer.Overview(t.Context())
	require.NoError(t, err)
	assert.False(t, overview.PendingEstimated || overview.AllEstimated)
	require.Len(t, overview.Providers, 3)
	for _, p := range overview.Providers {
		of := "provider = '" + p.Name + "' AND "
		require.Len(t, p.Counts, len(rules.Statuses()))
		for status, count := range p.Counts {
			assert.Equal(t, db.count(of+"status = '"+string(status)+"'"), count, "%s %s", p.Name, status)
		}
		assert.Equal(t, db.count(of+"open"), p.Open)
		assert.Equal(t, db.count(of+"review_reason IS NOT NULL"), p.InReview)
		assert.Equal(t, db.count(of+"write_back_owed"), p.Owed)
	}

	hotel, rare := overview.Providers[0], overview.Providers[2]
	for condition, oldest := range map[string]time.Time{
		"open": hotel.OldestOpen, "status = 'PENDING'": hotel.OldestPending,
		"status = 'UNKNOWN'": hotel.OldestUnknown, "review_reason IS NOT NULL": hotel.OldestReview,
	} {
		first, err := viewer.Show(t.Context(), "", db.keys("provider = 'hotel' AND " + condition)[0])
		require.NoError(t, err)
		assert.True(t, first.CreatedAt.Equal(oldest), condition)
	}
	assert.Equal(t, []int{2, 1, 0}, []int{hotel.LiveReplicas, hotel.OpenBreakers, rare.LiveReplicas})
	assert.Equal(t, []string{"followup_hotel"}, hotel.PausedQueues)
	assert.Zero(t, overview.Age(rare.OldestPending), "what is not yet due is not waiting")
}

func TestABacklogDoesNotHideAnotherProvidersStuckWork(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	// Enough pages that the sample is a small part of them.
	db.exec(`INSERT INTO outbox.state_open (id, provider, open_since, blocked, reason)
		SELECT id, 'payments', now(), false, repeat('x', 1500) FROM generate_series(10001, 20000) id`)
	db.exec("SELECT outbox.enqueue('rare', 'stuck', '{}')")

	for exactUpTo, all := range map[int]bool{500: false, 20: true} {
		viewer.exactUpTo = exactUpTo
		overview, err := viewer.Overview(t.Context())
		require.NoError(t, err)
		assert.True(t, overview.PendingEstimated)
		assert.Equal(t, all, overview.AllEstimated)
		hotel, payments, rare := overview.Providers[0], overview.Providers[1], overview.Providers[2]
		assert.InEpsilon(t, 10_300, payments.Counts[rules.Pending], 0.15)
		assert.Positive(t, rare.Counts[rules.Pending])
		assert.Positive(t, overview.Age(rare.OldestPending))
		if !all {
			assert.Equal(t, db.count("provider = 'hotel' AND review_reason IS NOT NULL"), hotel.InReview)
		}
	}
}

func TestOverviewShowsATransactionThatHoldsBackVacuum(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	tx, err := db.owner.Begin(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, tx.Rollback(t.Context())) }()
	_, err = tx.Exec(t.Context(), "SELECT pg_current_xact_id()")
	require.NoError(t, err)
	for range 5 {
		db.exec("SELECT pg_current_xact_id()")
	}

	overview, err := viewer.Overview(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, overview.VacuumLag, int64(5))
	overview, err = New(db.owner).Overview(t.Context())
	require.NoError(t, err)
	assert.Positive(t, overview.Age(overview.OldestTransaction))
}

func TestThroughputSumsReplicasAndFillsQuietPeriods(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	db.exec(`INSERT INTO outbox.tally
		SELECT date_trunc('minute', now()) - interval '5 minutes', 'rare', status, replica, entered, 0, seconds
		FROM (VALUES ('CONFIRMED', 'a', 2, 1), ('CONFIRMED', 'b', 1, 2), ('REJECTED', 'a', 1, 5), ('CANCELLED', 'a', 7, 900))
		     v (status, replica, entered, seconds)`)

	periods, err := viewer.Throughput(t.Context(), time.Minute, 30)
	require.NoError(t, err)
	require.Len(t, periods["rare"], 30)
	var busy []Period
	for i, period := range periods["rare"] {
		assert.Equal(t, time.Duration(i)*time.Minute, period.Start.Sub(periods["rare"][0].Start))
		if period.Confirmed > 0 {
			period.Start = time.Time{}
			busy = append(busy, period)
		}
	}
	assert.Equal(t, []Period{{Provider: "rare", Confirmed: 3, Rejected: 1, Cancelled: 7, MeanSeconds: 2}}, busy)
}
