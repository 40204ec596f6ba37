package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"
	"riverqueue.com/riverui"

	"github.com/outbox-relay/outbox-relay/internal/console/access"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

// riverUI is never started: that would count jobs in the background, whether or not anybody looks.
func (s *Server) riverUI() (http.Handler, error) {
	log := slog.New(zapslog.NewHandler(s.log.Core()))
	client, err := river.NewClient(riverpgxv5.New(s.pool), &river.Config{Schema: schema.Name, Logger: log})
	if err != nil {
		return nil, fmt.Errorf("make River UI's client: %w", err)
	}
	ui, err := riverui.NewHandler(&riverui.HandlerOpts{Endpoints: riverui.NewEndpoints(client, nil), Logger: log, Prefix: "/river"})
	if err != nil {
		return nil, fmt.Errorf("make River UI: %w", err)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy+" 'unsafe-inline'; font-src 'self'") // it writes style elements
		if strings.HasPrefix(r.URL.Path, "/river/assets/") {
			w.Header().Set("Cache-Control", "private, max-age=86400") // their names hold a hash
		}
		if !access.Reads(r) {
			// River keeps no record of who did what, and the body names the jobs.
			body, err := io.ReadAll(r.Body)
			if err != nil {
				s.refuse(w, r, http.StatusBadRequest, "The request could not be read: "+err.Error()+".")
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			s.log.Info("action in River UI", zap.String("actor", actor(r)), zap.String("method", r.Method),
				zap.String("path", r.URL.Path), zap.ByteString("body", body))
		}
		ui.ServeHTTP(w, r)
	}), nil
}

// refuseInJSON answers in the form of River UI's own errors.
func refuseInJSON(w http.ResponseWriter, status int, message string) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(map[string]string{"message": message})
}
