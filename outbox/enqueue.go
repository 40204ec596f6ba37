package outbox

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Request asks for one booking. Provider, Key and Payload are required.
type Request struct {
	// Provider is a name from relay.yaml.
	Provider string
	// Key names one attempt to book. It causes at most one booking, however often it is enqueued.
	Key string
	// Payload is what the call is built from. As in pgx, a string or []byte is taken as JSON text,
	// and anything else is encoded with encoding/json.
	Payload any

	// Subject names the service's row, to which the status is written back. The default is Key.
	Subject string
	// RunAt is the earliest time to book.
	RunAt time.Time
	// Deadline is the latest time to start a call that books.
	Deadline time.Time
	// OrderingKey makes it wait for this provider's earlier reservations with the same ordering key.
	OrderingKey string
	// Priority runs from 1 (first) to 4 (last). The default is 2.
	Priority int
	// IdempotencyKey is the key that the provider sees. The default, a random UUID, is the safe choice.
	IdempotencyKey string
	// Traceparent is a W3C trace context for the relay to continue. A malformed one is ignored.
	Traceparent string
}

var (
	//go:embed sql/enqueue.sql
	enqueueSQL string
	//go:embed sql/enqueue_batch.sql
	enqueueBatchSQL string
)

// Enqueue asks the relay to book, and returns the current status: [Pending] for a new key.
//
// Pass the transaction that saves the order, so that both commit or neither does. The same key and
// payload again change nothing, whatever the other fields hold. Another payload is [ErrConflict].
func Enqueue(ctx context.Context, tx DB, request Request) (Status, error) {
	args, err := request.arguments()
	if err != nil {
		return "", fmt.Errorf("enqueue: %w", err)
	}
	return queryStatus(ctx, tx, "enqueue", enqueueSQL, args.Provider, args.Key, args.Payload, args.Subject,
		args.RunAt, args.Deadline, args.OrderingKey, args.Priority, args.IdempotencyKey, args.Traceparent)
}

// EnqueueBatch enqueues the requests in order, in one statement, and returns their statuses in
// that order. If one is refused, none is enqueued.
func EnqueueBatch(ctx context.Context, tx DB, requests []Request) ([]Status, error) {
	rows := make([]arguments, len(requests))
	for i, request := range requests {
		var err error
		if rows[i], err = request.arguments(); err != nil {
			return nil, fmt.Errorf("enqueue request %d of the batch: %w", i, err)
		}
	}
	// Arrays would need the driver's own types, and JSON passes through any driver as text.
	encoded, err := json.Marshal(rows)
	if err != nil {
		return nil, fmt.Errorf("encode the batch: %w", err)
	}
	var answer []byte
	if err := tx.QueryRow(ctx, enqueueBatchSQL, string(encoded)).Scan(&answer); err != nil {
		return nil, explain("enqueue a batch", err)
	}
	var statuses []Status
	if err := json.Unmarshal(answer, &statuses); err != nil {
		return nil, fmt.Errorf("read the batch's statuses: %w", err)
	}
	return statuses, nil
}

// arguments are those of the SQL function outbox.enqueue.
type arguments struct {
	Provider       string  `json:"provider"`
	Key            string  `json:"key"`
	Payload        *string `json:"payload"`
	Subject        *string `json:"subject,omitempty"`
	RunAt          *string `json:"run_at,omitempty"`
	Deadline       *string `json:"deadline,omitempty"`
	OrderingKey    *string `json:"ordering_key,omitempty"`
	Priority       *int    `json:"priority,omitempty"`
	IdempotencyKey *string `json:"idempotency_key,omitempty"`
	Traceparent    *string `json:"traceparent,omitempty"`
}

func (r *Request) arguments() (arguments, error) {
	payload, err := jsonText(r.Payload)
	if err != nil {
		return arguments{}, fmt.Errorf("%w: payload: %w", ErrInvalid, err)
	}
	// In a batch, encoding/json would replace bad bytes, and so could turn two keys into one.
	for _, text := range []string{r.Provider, r.Key, payload, r.Subject, r.OrderingKey, r.IdempotencyKey} {
		if !storable(text) {
			return arguments{}, fmt.Errorf("%w: text must be UTF-8 with no NUL; encode a binary id as hex", ErrInvalid)
		}
	}
	args := arguments{
		Provider: r.Provider, Key: r.Key, Payload: orNull(payload), Subject: orNull(r.Subject),
		RunAt: timestamp(r.RunAt), Deadline: timestamp(r.Deadline), OrderingKey: orNull(r.OrderingKey),
		Priority: orNull(r.Priority), IdempotencyKey: orNull(r.IdempotencyKey),
	}
	// It often comes from a client's header, and Postgres would fail the order over a bad byte.
	if storable(r.Traceparent) {
		args.Traceparent = orNull(r.Traceparent)
	}
	return args, nil
}

func storable(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

// jsonText returns "" for a nil payload of any type, which outbox.enqueue refuses.
func jsonText(payload any) (string, error) {
	switch text := payload.(type) {
	case string:
		payload = json.RawMessage(text)
	case []byte:
		payload = json.RawMessage(text)
	}
	encoded, err := json.Marshal(payload)
	if err != nil || string(encoded) == "null" {
		return "", err
	}
	return string(encoded), nil
}

func timestamp(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano))
}
