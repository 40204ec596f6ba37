package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Reservation is a row of the view outbox.reservations, as a list shows it. Its text comes from
// services and providers, so it may hold markup and control characters.
type Reservation struct {
	ID              int64           `json:"id"`
	Provider        string          `json:"provider"`
	Key             string          `json:"key"`
	Subject         string          `json:"subject"`
	Status          rules.Status    `json:"status"`
	Version         int             `json:"version"`
	Attempts        int             `json:"attempts"`
	ProviderRef     string          `json:"provider_ref,omitempty"`
	Reason          string          `json:"reason,omitempty"`
	ReviewReason    string          `json:"review_reason,omitempty"`
	Open            bool            `json:"open"`
	CancelRequested bool            `json:"cancel_requested"`
	RequestWaiting  bool            `json:"request_waiting"` // the relay has yet to apply a cancel or verdict
	CallInFlight    string          `json:"call_in_flight,omitempty"`
	WriteBackOwed   bool            `json:"write_back_owed"`
	WriteBackError  string          `json:"write_back_error,omitempty"`
	BlockedBy       string          `json:"blocked_by,omitempty"`
	Explanation     string          `json:"explanation"` // what is known, in a sentence
	NextStep        string          `json:"next_step"`   // what happens next, in a sentence
	Verdicts        []rules.Verdict `json:"verdicts"`    // those that fit
	CreatedAt       time.Time       `json:"created_at"`
	LastAttemptAt   time.Time       `json:"last_attempt_at,omitzero"`
	NextAttemptAt   time.Time       `json:"next_attempt_at,omitzero"`
	QuietAt         time.Time       `json:"quiet_at,omitzero"`
	SettledAt       time.Time       `json:"settled_at,omitzero"`
}

// Detail is all that is recorded of a reservation.
type Detail struct {
	Reservation
	At             time.Time       `json:"at"` // when it was read, by the database's clock
	IdempotencyKey string          `json:"idempotency_key"`
	OrderingKey    string          `json:"ordering_key,omitempty"`
	Priority       int             `json:"priority"`
	RunAt          time.Time       `json:"run_at,omitzero"`
	Deadline       time.Time       `json:"deadline,omitzero"`
	LastLookup     string          `json:"last_lookup,omitempty"`
	Traceparent    string          `json:"traceparent,omitempty"`
	JobID          int64           `json:"job_id,omitempty"`
	Payload        json.RawMessage `json:"payload"` // null once erased
	Result         json.RawMessage `json:"result"`
	History        []Event         `json:"history"` // oldest first
}

// Event is a row of the view outbox.history.
type Event struct {
	At         time.Time `json:"at"`
	Operation  string    `json:"operation"`
	Outcome    string    `json:"outcome"`
	HTTPStatus int       `json:"http_status,omitempty"`
	DurationMS int       `json:"duration_ms,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	Actor      string    `json:"actor"`
}

// Waiting reports whether the event is a request that the relay has yet to apply.
func (e Event) Waiting() bool { return e.Outcome == "waiting" }

// Show returns one reservation. The provider may be empty if only one has the key.
func (s *Service) Show(ctx context.Context, provider, key string) (Detail, error) {
	found, err := query(ctx, s.db, "show", pgx.NamedArgs{"provider": provider, "key": key}, pgx.RowTo[Detail])
	switch {
	case err != nil:
		return Detail{}, err
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		names := make([]string, len(found))
		for i, detail := range found {
			names[i] = detail.Provider
		}
		return Detail{}, &Refusal{ErrInvalid, fmt.Sprintf("%s each have the key %q", strings.Join(names, " and "), key), "Name the provider."}
	}
	if err := s.checkProvider(ctx, provider); err != nil {
		return Detail{}, err
	}
	return Detail{}, &Refusal{ErrNotFound, fmt.Sprintf("no reservation has the key %q", key), "A search also matches subjects and providers' ids."}
}
