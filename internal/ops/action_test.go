package ops

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

func TestEachActionIsRecordedWithWhoDidIt(t *testing.T) {
	db := newDatabase(t)
	for i, level := range []string{"operator", "relay"} {
		service, role := db.as(level)
		detail, err := service.Show(t.Context(), "", db.keys("review_reason IS NOT NULL")[i])
		require.NoError(t, err)

		status, err := service.Do(t.Context(), Action{Verdict: "absent", Note: "asked them", Actor: "oncall"}, detail.Target())
		require.NoError(t, err)
		assert.Equal(t, rules.Unknown, status)
		_, err = service.Do(t.Context(), Action{}, detail.Target())
		require.NoError(t, err)
		detail, err = service.Show(t.Context(), "", detail.Key)
		require.NoError(t, err)
		verdict, cancel := detail.History[2], detail.History[3]
		assert.Equal(t, []string{"resolve", "asked them", "oncall via " + role}, []string{verdict.Operation, verdict.Detail, verdict.Actor})
		assert.Equal(t, role, cancel.Actor, "an actor must not outlive its transaction")

		require.NoError(t, service.Pause(t.Context(), "hotel", "outage", "oncall"))
		overview, err := service.Overview(t.Context())
		require.NoError(t, err)
		hotel := overview.Providers[0]
		assert.Equal(t, []any{true, "outage", "oncall via " + role}, []any{hotel.Paused, hotel.Note, hotel.ChangedBy})
		require.NoError(t, service.Resume(t.Context(), "hotel", "", "oncall"))
		overview, err = service.Overview(t.Context())
		require.NoError(t, err)
		assert.False(t, overview.Providers[0].Paused)
	}
}

func TestAViewersRoleCannotAct(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	_, err := viewer.Do(t.Context(), Action{}, Target{Provider: "hotel", Key: "o-1"})
	assert.ErrorIs(t, err, ErrDenied)
	assert.ErrorIs(t, viewer.Pause(t.Context(), "hotel", "", ""), ErrDenied)
}

func TestBulkActsOnWhatWasPreviewedAndReportsEachRefusal(t *testing.T) {
	db := newDatabase(t)
	operator, _ := db.as("operator")
	db.exec("UPDATE outbox.state SET status = 'UNKNOWN' WHERE id > 2800")
	action := Action{Verdict: "resend", Note: "none arrived"}
	plan, err := operator.Preview(t.Context(), action, Filter{Open: true})
	require.NoError(t, err)
	keys := db.keys("status = 'UNKNOWN'")
	require.Equal(t, map[rules.Status]int{rules.Unknown: len(keys)}, plan.ByStatus)
	assert.Equal(t, 1000-len(keys), plan.Unfit)

	change := func(key, set string) {
		db.exec("UPDATE outbox.state SET "+set+" WHERE id = (SELECT id FROM outbox.reservation WHERE key = $1)", key)
	}
	change(keys[0], "attempts = attempts + 1")
	change(keys[1], "version = version + 1")
	change(keys[150], "claim = 'create'")
	change(keys[151], "quiet_at = now() + interval '1 hour'")
	change(db.keys("status = 'PENDING'")[0], "status = 'UNKNOWN'") // matches now, but was not previewed
	refused := map[string]error{keys[0]: ErrChanged, keys[1]: ErrChanged, keys[150]: ErrNotYet, keys[151]: ErrNotYet}

	var reported, accepted []string
	require.NoError(t, operator.Apply(t.Context(), action, plan.Targets, func(result Result) {
		reported = append(reported, result.Key)
		assert.ErrorIs(t, result.Err, refused[result.Key])
		if result.Err == nil {
			accepted = append(accepted, result.Key)
		}
	}))
	assert.Equal(t, keys, reported)
	assert.Equal(t, accepted, db.keys("(SELECT count(*) FROM outbox.request q WHERE q.reservation_id = reservations.id) = 1"))
}

func TestBulkStopsAtAMistakeThatEveryTargetShares(t *testing.T) {
	db := newDatabase(t)
	operator, _ := db.as("operator")
	plan, err := operator.Preview(t.Context(), Action{Verdict: "confirmed"}, Filter{Review: true})
	require.NoError(t, err)
	for want, action := range map[string]Action{
		"needs a note":     {Verdict: "confirmed", Note: " "},
		"several bookings": {Verdict: "confirmed", Note: "seen", Ref: "r-1"},
		"unknown verdict":  {Verdict: "maybe", Note: "seen"},
	} {
		err := operator.Apply(t.Context(), action, plan.Targets, func(Result) { t.Error("a result was reported") })
		assert.ErrorIs(t, err, ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}
