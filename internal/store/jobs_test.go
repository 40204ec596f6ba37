package store_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/store"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

type queue struct {
	*relaytest.World
	t     *testing.T
	store *store.Store
}

func openStore(t *testing.T, w *relaytest.World) *store.Store {
	s, err := store.Open(t.Context(), store.Options{
		URL: w.RelayURL, Replica: "me", Connections: 2, StatementTimeout: time.Minute, LockTimeout: time.Minute, WriteBackTimeout: time.Minute,
	})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func newQueue(t *testing.T) queue {
	w := relaytest.New(t)
	return queue{w, t, openStore(t, w)}
}

func (q queue) add(name string, priority int, age time.Duration) {
	q.Exec(`INSERT INTO outbox.river_job (kind, queue, args, priority, scheduled_at)
	        VALUES ('ours', 'q', to_jsonb($1::text), $2, now() - $3::interval)`, name, priority, age)
}

func (q queue) fetch(count int, from store.Head) (names []string) {
	jobs, err := q.store.FetchJobs(q.t.Context(), &riverdriver.JobGetAvailableParams{
		Queue: "q", Kind: []string{"ours"}, MaxToLock: count, ClientID: "me", MaxAttemptedBy: 3,
	}, from)
	require.NoError(q.t, err)
	for _, job := range jobs {
		var name string
		require.NoError(q.t, json.Unmarshal(job.EncodedArgs, &name))
		names = append(names, name)
	}
	return names
}

func (q queue) head(from store.Head) (_ store.Head, isDue bool) {
	heads, due, err := q.store.QueueHeads(q.t.Context(), []string{"q", "empty"}, map[string]store.Head{"q": from})
	require.NoError(q.t, err)
	require.NotContains(q.t, due, "empty")
	return heads["q"], len(due) > 0
}

func TestAFetchTakesWhatIsDueAndFreeByPriorityThenAge(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	q.add("last", 4, 9*time.Hour)
	q.add("third", 2, time.Hour)
	q.add("second", 2, 2*time.Hour)
	q.add("first", 1, time.Minute)
	q.add("not due", 1, -time.Hour)
	q.add("locked", 1, time.Hour)
	q.add("foreign", 1, time.Hour)
	q.Exec(`UPDATE outbox.river_job SET kind = 'theirs' WHERE args = '"foreign"'`)
	_, err := q.Begin().Exec(t.Context(), `SELECT FROM outbox.river_job WHERE args = '"locked"' FOR UPDATE`)
	require.NoError(t, err)

	head, _ := q.head(store.Head{})
	require.ElementsMatch(t, []string{"first", "second"}, q.fetch(2, head))
	require.Equal(t, 2, q.Count(`SELECT count(*) FROM outbox.river_job WHERE priority > 1 AND state = 'available' AND xmax = 0`),
		"jobs past the limit were locked")
	require.Equal(t, []string{"third"}, q.fetch(1, head))
	require.Equal(t, []string{"last"}, q.fetch(9, head))
}

func TestAFetchNamesItsReplicaLastInAListOfBoundedLength(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	q.add("job", 2, 0)
	for before, after := range map[string]string{"NULL": "{me}", "'{a}'": "{a,me}", "'{a,b,c}'": "{b,c,me}"} {
		q.Exec("UPDATE outbox.river_job SET state = 'available', attempt = 7, attempted_by = " + before)
		require.Len(t, q.fetch(1, store.Head{}), 1)
		require.Equal(t, "running 8 "+after,
			relaytest.Value[string](q.World, "SELECT concat_ws(' ', state, attempt, attempted_by) FROM outbox.river_job"))
	}
}

func TestAJobBeforeTheHeadIsFoundFromTheStart(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	head, isDue := q.head(store.Head{})
	require.False(t, isDue)
	q.add("straggler", 2, time.Hour)
	q.add("fresh", 2, 0)
	require.Equal(t, []string{"fresh"}, q.fetch(9, head))
	_, isDue = q.head(head)
	require.False(t, isDue)

	head, isDue = q.head(store.Head{})
	require.True(t, isDue)
	require.Equal(t, []string{"straggler"}, q.fetch(9, head))
}
