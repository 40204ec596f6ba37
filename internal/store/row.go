package store

import (
	"encoding/json"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Row is a reservation as it was last read or saved.
type Row struct {
	ID             int64
	Key            string
	Subject        string
	IdempotencyKey string
	OrderingKey    string
	Traceparent    string
	Payload        json.RawMessage // nil until LoadPayload, unless it is small and the job is the reservation's own
	CreatedAt      time.Time

	Record rules.Record
	Next   rules.Next
	JobID  int64
	// Restored says that commits about it, or about the one whose write-back enqueued it, were lost.
	Restored bool
	// JobEnded is set if the reservation needs its job and that job is over.
	JobEnded *rules.JobEnded
	// Requests are the oldest that wait to be applied.
	Requests []Request
	Clock    Clock

	token  int64
	events int
}

// Request is a row of outbox.request.
type Request struct {
	ID      int64     `json:"id"`
	At      time.Time `json:"at"`
	Kind    string    `json:"kind"` // cancel, resolve or late
	Actor   string    `json:"actor"`
	Note    string    `json:"note"`
	Details Details   `json:"details"`
}

// Details are what a verdict or a late answer says.
type Details struct {
	Verdict      rules.Verdict `json:"verdict,omitempty"`
	Ref          string        `json:"ref,omitempty"`
	SeenVersion  int           `json:"seen_version,omitempty"`
	SeenAttempts int           `json:"seen_attempts,omitempty"`

	Op     rules.Operation `json:"operation,omitempty"`
	Answer rules.Answer    `json:"answer,omitzero"`
}

// Event is a line of the history.
type Event struct {
	At         time.Time
	Operation  string
	Outcome    string
	Detail     string
	Actor      string // empty for the relay
	HTTPStatus int
	Duration   time.Duration
}

// Clock relates the database's clock to this process's monotonic one. The database read its clock
// at some moment of a round trip, and each method assumes the moment that is safe for its use.
type Clock struct {
	database        time.Time
	asked, answered time.Time
}

// Now is never later than the database's time, so no wait ends early.
func (c Clock) Now() time.Time {
	return c.database.Add(time.Since(c.answered)).Truncate(time.Microsecond)
}

// Local returns a local time that comes no later than the database's time t, so no deadline ends late.
func (c Clock) Local(t time.Time) time.Time {
	return c.asked.Add(t.Sub(c.database))
}
