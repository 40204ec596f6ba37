package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/console"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

// riverUI presses the buttons of the River UI that the console serves.
type riverUI struct {
	shop
	url string
}

func (s shop) riverUI() riverUI {
	s.t.Helper()
	server, err := console.Listen("127.0.0.1:0", console.Config{DatabaseURL: s.RelayURL})
	require.NoError(s.t, err)
	s.t.Cleanup(server.Close)
	return riverUI{s, server.URL}
}

func (s shop) job(key string) int {
	s.t.Helper()
	return s.Count("SELECT job_id FROM outbox.reservations WHERE key = $1", key)
}

func (s shop) awaitJob(id int, state string) {
	s.t.Helper()
	s.AwaitSQL("SELECT state::text = $2 FROM outbox.river_job WHERE id = $1", id, state)
}

func (ui riverUI) press(button string, job int) {
	ui.t.Helper()
	request, err := http.NewRequestWithContext(ui.t.Context(), http.MethodPost, ui.url+"/river/api/jobs/"+button,
		strings.NewReader(fmt.Sprintf(`{"ids": ["%d"]}`, job)))
	require.NoError(ui.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(ui.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	require.Equal(ui.t, http.StatusOK, response.StatusCode, "%s", body)
}

func TestAJobThatIsCancelledOrDeletedInRiverUIGoesToReview(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Lookup: true, Timeout: time.Minute, Extra: "retry: {initial: 1h, max: 1h}"})
	ui := s.riverUI()
	for _, button := range []string{"cancel", "delete"} {
		hotel.Order(button)
		ui.press(button, s.job(button))
		hotel.Order(button+"-in-doubt", sim.DropAfter)
	}
	s.StartRelay()
	for _, button := range []string{"cancel", "delete"} {
		hotel.AwaitStatus(button+"-in-doubt", outbox.Unknown)
		ui.press(button, s.job(button+"-in-doubt"))
	}

	for _, button := range []string{"cancel", "delete"} {
		require.Equal(t, outbox.Pending, hotel.AwaitReview(button, "job_lost").Status)
		require.Empty(t, hotel.Calls(button))
		require.NoError(t, hotel.Resolve(button, "resume", ""))
		s.awaitHistory(button+"-in-doubt", "review", "job_lost") // which a lookup then ends
	}
	s.AwaitSettled()
	require.Equal(t, 4, s.Count("SELECT count(*) FROM orders WHERE status = 'CONFIRMED'"))
}

func TestCancellingARunningJobInRiverUILosesNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: time.Minute, Extra: "concurrency: 1"})
	ui := s.riverUI()
	s.StartRelay()
	s.AwaitSQL("EXISTS (SELECT FROM pg_stat_activity WHERE usename = $1 AND query LIKE 'LISTEN%' AND state = 'idle')", s.RelayRole)
	hotel.Order("in-flight", sim.HoldAfter)
	hotel.AwaitHeldCalls(1)
	hotel.Order("waiting")
	s.awaitJob(s.job("waiting"), "running")

	ui.press("cancel", s.job("in-flight"))
	ui.press("cancel", s.job("waiting"))
	hotel.AwaitReview("waiting", "job_lost")
	hotel.Release()
	hotel.AwaitStatus("in-flight", outbox.Confirmed)
	require.Equal(t, 1, hotel.Stats().Calls)
}

func TestRetryInRiverUIEndsABackoffAndBooksNothingAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Timeout: time.Minute, Extra: "retry: {initial: 1h, max: 1h}"})
	ui := s.riverUI()
	hotel.Order("done")
	hotel.Order("in-review", sim.DropAfter)
	hotel.Order("backing-off", sim.RateLimited)
	hotel.Place(outbox.Request{Key: "tomorrow", RunAt: time.Now().Add(24 * time.Hour)})
	jobs := []int{s.job("done"), s.job("in-review"), s.job("backing-off"), s.job("tomorrow")}
	s.StartRelay()
	for _, job := range jobs[:3] {
		s.awaitJob(job, "completed")
	}
	for _, job := range jobs {
		ui.press("retry", job)
	}
	for _, job := range jobs {
		s.awaitJob(job, "completed")
	}
	require.Equal(t, 3, hotel.Stats().Calls)

	ui.press("retry", s.job("backing-off"))
	hotel.AwaitStatus("backing-off", outbox.Confirmed)
	require.Equal(t, 4, hotel.Stats().Calls)
}

func TestTheSweepFindsWhatNoJobWill(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	paused := s.provider(sim.Config{}, sim.Block{Name: "paused", Extra: "concurrency: 1\nretry: {review_after: 2s}"})
	s.Exec("SELECT outbox.pause('paused')")
	paused.OrderMany("overdue", 5) // more than there are workers
	paused.Place(outbox.Request{Key: "expires", Deadline: time.Now().Add(time.Second)})
	hotel.Order("job-completed")
	hotel.Order("job-discarded")
	hotel.Place(outbox.Request{Key: "turn-lost", OrderingKey: "a"})
	hotel.Place(outbox.Request{Key: "request-lost", RunAt: time.Now().Add(time.Hour)})
	hotel.Cancel("request-lost")
	s.Exec(`DELETE FROM outbox.river_job WHERE kind = 'request';
		UPDATE outbox.river_job SET state = 'completed', finalized_at = now() WHERE args ->> 'key' = 'job-completed';
		UPDATE outbox.river_job SET state = 'discarded', finalized_at = now() WHERE args ->> 'key' = 'job-discarded'`)
	s.StartRelay()

	hotel.AwaitStatus("job-completed", outbox.Confirmed)
	hotel.AwaitReview("job-discarded", "job_lost")
	hotel.AwaitStatus("turn-lost", outbox.Confirmed)
	hotel.AwaitStatus("request-lost", outbox.Cancelled)
	paused.AwaitStatus("expires", outbox.Cancelled)
	s.AwaitSQL("SELECT count(*) = 5 FROM outbox.reservations WHERE review_reason = 'overdue'")
	require.Equal(t, 2, hotel.Stats().Calls)
	require.Zero(t, paused.Stats().Calls)
}
