package console

import (
	"net/http"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
)

type overviewPage struct {
	frame
	ops.Overview
	Day    bool // the charts cover a day, and not an hour
	Charts map[string][]chart
}

// Estimated reports whether a status's count comes from a sample.
func (p overviewPage) Estimated(status rules.Status) bool {
	return status == rules.Pending && p.PendingEstimated || (status == rules.Unknown || status == rules.Cancelling) && p.AllEstimated
}

func (s *Server) overview(w http.ResponseWriter, r *http.Request) error {
	page := overviewPage{frame: newFrame(r, "Overview", "overview"), Day: r.Form.Get("range") == "day", Charts: map[string][]chart{}}
	page.Live = true
	step, count, title := time.Minute, 60, "Settled each minute"
	if page.Day {
		step, count, title = 30*time.Minute, 48, "Settled each half hour"
	}
	var err error
	if page.Overview, err = s.ops.Overview(r.Context()); err != nil {
		return err
	}
	throughput, err := s.ops.Throughput(r.Context(), step, count)
	if err != nil {
		return err
	}
	for provider, periods := range throughput {
		page.Charts[provider] = []chart{throughputChart(title, periods), latencyChart(periods)}
	}
	return render(w, http.StatusOK, "overview.html", page)
}

func (s *Server) pause(w http.ResponseWriter, r *http.Request) error {
	set := s.ops.Pause
	if r.Form.Has("resume") {
		set = s.ops.Resume
	}
	if err := set(r.Context(), r.Form.Get("provider"), r.Form.Get("note"), actor(r)); err != nil {
		return err
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}
