package console

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/ops"
)

// bulkLimit is the most that one preview covers. The form carries each of them, so any replica can take it.
const bulkLimit = 2000

type previewPage struct {
	frame
	selection
	ops.Plan
	Action ops.Action
	Seen   []ops.Reservation // the plan's targets
	Next   int64
}

func (s *Server) preview(w http.ResponseWriter, r *http.Request) (err error) {
	page := previewPage{frame: newFrame(r, "Preview", "reservations")}
	if page.Action, err = parseAction(r); err != nil {
		return err
	}
	if page.selection, err = parseSelection(r.Form); err != nil {
		return err
	}
	if r.Form.Get("scope") != "all" {
		if page.Filter.IDs, err = parseIDs(r.Form["id"]); err != nil {
			return err
		}
	}
	page.Paging.OldestFirst = true
	matches, err := s.fetch(r.Context(), page.selection, bulkLimit)
	if err != nil {
		return err
	}
	for _, reservation := range matches.Items {
		page.Add(page.Action, reservation)
		if page.Action.Fits(reservation) {
			page.Seen = append(page.Seen, reservation)
		}
	}
	page.Next = matches.Next
	return render(w, http.StatusOK, "preview.html", page)
}

func parseIDs(texts []string) ([]int64, error) {
	if len(texts) == 0 {
		return nil, invalid("no reservation is ticked", "Go back and tick some, or act on all that match.")
	}
	ids := make([]int64, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, invalid("the link is damaged", "Go back and try again.")
		}
	}
	return ids, nil
}

// previewed returns the reservations that the preview showed, as they were then.
func (s *Server) previewed(r *http.Request) ([]ops.Target, error) {
	fields := strings.Fields(r.Form.Get("seen"))
	if len(fields) == 0 || len(fields) > bulkLimit {
		return nil, invalid(fmt.Sprintf("a bulk action takes 1 to %d reservations", bulkLimit), "Preview it again.")
	}
	seen := map[int64]ops.Target{}
	var filter ops.Filter
	for _, field := range fields {
		id, target, err := parseSeen(field)
		if err != nil {
			return nil, err
		}
		seen[id], filter.IDs = target, append(filter.IDs, id)
	}
	page, err := s.ops.List(r.Context(), filter, ops.Paging{OldestFirst: true, Size: bulkLimit})
	targets := make([]ops.Target, len(page.Items))
	for i, reservation := range page.Items {
		targets[i] = seen[reservation.ID]
		targets[i].Provider, targets[i].Key = reservation.Provider, reservation.Key
	}
	return targets, err
}

type resultPage struct {
	frame
	Action                ops.Action
	Total, Done, Accepted int
	Refused               []ops.Result
	Fault                 string // why it stopped early
	More                  string // the address that previews the matches after these
}

// apply sends its page in parts, so that the browser shows progress.
func (s *Server) apply(w http.ResponseWriter, r *http.Request) error {
	action, err := parseAction(r)
	if err != nil {
		return err
	}
	targets, err := s.previewed(r)
	if err != nil {
		return err
	}
	page := resultPage{frame: newFrame(r, "Bulk action", "reservations"), Action: action, Total: len(targets)}
	if r.URL.RawQuery != "" {
		page.More = "/bulk?" + r.URL.RawQuery
	}
	send := func(part string) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		err := templates.ExecuteTemplate(w, part, page)
		if err == nil {
			err = http.NewResponseController(w).Flush()
		}
		if err != nil {
			s.log.Debug("could not show a bulk action's progress", zap.Error(err))
		}
	}

	err = s.ops.Apply(r.Context(), action, targets, func(result ops.Result) {
		if page.Done++; page.Done == 1 {
			send("bulk start")
		}
		if result.Err == nil {
			page.Accepted++
		} else {
			page.Refused = append(page.Refused, result)
		}
		if page.Done%100 == 0 || page.Done == page.Total {
			send("bulk progress")
		}
	})
	switch {
	case page.Done == 0 && err != nil:
		return err
	case page.Done == 0:
		return invalid("none of these reservations exists", "Preview it again.")
	case err != nil:
		_, page.Fault = s.describe(r, err)
	}
	send("bulk result")
	return nil
}
