package console

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/console/access"
	"github.com/outbox-relay/outbox-relay/internal/ops"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))

// frame is what the top of every page needs.
type frame struct {
	Title   string
	Section string // the entry of the navigation to mark
	User    access.User
	Live    bool // the page refreshes itself
}

func newFrame(r *http.Request, title, section string) frame {
	return frame{Title: title, Section: section, User: access.UserOf(r)}
}

// page turns a handler's error into a page.
func (s *Server) page(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := r.ParseForm()
		if err != nil {
			err = invalid("the request could not be read: "+err.Error(), "")
		} else {
			err = handle(w, r)
		}
		if err != nil {
			status, message := s.describe(r, err)
			s.refuse(w, r, status, message)
		}
	})
}

func invalid(message, hint string) error {
	return &ops.Refusal{Kind: ops.ErrInvalid, Message: message, Hint: hint}
}

// describe returns what to tell the user of an error. Faults go to the log, since they can name hosts and roles.
func (s *Server) describe(r *http.Request, err error) (status int, message string) {
	refusal, ok := errors.AsType[*ops.Refusal](err)
	switch {
	case !ok:
		if r.Context().Err() == nil || !access.Reads(r) {
			s.log.Error("console request failed", zap.String("path", r.URL.Path), zap.Error(err))
		}
		message = "The database did not answer as expected. The relay's log has the cause."
		if !access.Reads(r) {
			message += " The action may have been recorded, so look before you repeat it."
		}
		return http.StatusServiceUnavailable, message
	case errors.Is(err, ops.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, ops.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, ops.ErrDenied):
		status = http.StatusForbidden
	default:
		status = http.StatusConflict
	}
	return status, sentence(refusal.Error())
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	var err error
	if strings.HasPrefix(r.URL.Path, "/river/api/") {
		err = refuseInJSON(w, status, message)
	} else {
		title := http.StatusText(status)
		if status == http.StatusOK {
			title = "Signed out"
		}
		err = render(w, status, "message.html", struct {
			frame
			Message string
		}{newFrame(r, title, ""), message})
	}
	if err != nil {
		s.log.Debug("could not send a refusal", zap.Error(err))
	}
}

// render sends nothing unless the whole page can be made.
func render(w http.ResponseWriter, status int, name string, data any) error {
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name, data); err != nil {
		return fmt.Errorf("render %s: %w", name, err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // it fails only if the browser has gone
	return nil
}
