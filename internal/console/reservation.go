package console

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
)

type reservationPage struct {
	frame
	ops.Detail
	Refusal string     // why the action that was just asked for was refused
	Draft   ops.Action // that action, so that its note is not lost
}

// verdictForm offers the verdicts that fit one reservation.
type verdictForm struct {
	ops.Reservation
	Draft ops.Action
}

// Form returns the page's form for a verdict.
func (p reservationPage) Form() verdictForm { return verdictForm{p.Reservation, p.Draft} }

// Form returns an empty form for a verdict.
func (listPage) Form(r ops.Reservation) verdictForm { return verdictForm{Reservation: r} }

// Unsettled reports whether a call may still take effect, so that a look at the provider proves no absence.
func (f verdictForm) Unsettled() bool { return f.QuietAt.After(time.Now()) }

// TooEarly reports whether outbox.resolve would refuse the verdict for now.
func (f verdictForm) TooEarly(verdict rules.Verdict) bool {
	return f.Unsettled() && verdict != rules.VerdictResume && (verdict != rules.VerdictConfirmed || f.Status == rules.Cancelling)
}

func (s *Server) show(w http.ResponseWriter, r *http.Request) error {
	return s.renderReservation(w, r, http.StatusOK, reservationPage{})
}

func (s *Server) renderReservation(w http.ResponseWriter, r *http.Request, status int, page reservationPage) (err error) {
	if page.Detail, err = s.ops.Show(r.Context(), r.Form.Get("provider"), r.Form.Get("key")); err != nil {
		return err
	}
	page.frame = newFrame(r, page.Key, "reservations")
	// In review, the page keeps showing the facts that the person went to check.
	page.Live = page.Refusal == "" && (page.RequestWaiting || page.Open && page.ReviewReason == "")
	return render(w, status, "reservation.html", page)
}

func (s *Server) act(w http.ResponseWriter, r *http.Request) error {
	action, err := parseAction(r)
	if err != nil {
		return err
	}
	_, target, err := parseSeen(r.Form.Get("seen"))
	if err != nil {
		return err
	}
	target.Provider, target.Key = r.Form.Get("provider"), r.Form.Get("key")
	_, err = s.ops.Do(r.Context(), action, target)
	if errors.As(err, new(*ops.Refusal)) {
		status, message := s.describe(r, err)
		return s.renderReservation(w, r, status, reservationPage{Refusal: message, Draft: action})
	} else if err != nil {
		return err
	}
	http.Redirect(w, r, reservationURL(target.Provider, target.Key), http.StatusSeeOther)
	return nil
}

func parseAction(r *http.Request) (ops.Action, error) {
	action := ops.Action{Note: r.Form.Get("note"), Actor: actor(r)}
	switch verdict := rules.Verdict(r.Form.Get("action")); verdict {
	case "cancel":
	case rules.VerdictConfirmed:
		action.Verdict, action.Ref = verdict, r.Form.Get("ref")
	case rules.VerdictAbsent, rules.VerdictResend, rules.VerdictResume:
		action.Verdict = verdict
	default:
		return action, invalid("no action was chosen", "Go back and choose one.")
	}
	return action, nil
}

// parseSeen reads what the template "seen" wrote: the state of a reservation when it was shown.
func parseSeen(text string) (id int64, target ops.Target, err error) {
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &id, &target.Version, &target.Attempts); err != nil || target.Version < 1 {
		return 0, target, invalid("the form is damaged", "Reload the page.")
	}
	return id, target, nil
}
