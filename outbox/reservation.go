package outbox

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Reservation is a row of the view outbox.reservations. NULL reads as the zero value.
type Reservation struct {
	Provider, Key, Subject string

	Status       Status
	Version      int             // grows whenever Status, ProviderRef, Result or ReviewReason changes
	ProviderRef  string          // the provider's id for the booking
	Result       json.RawMessage // the parts of the answer that relay.yaml names under result
	Reason       string          // why it was rejected or cancelled, or what the last call met
	ReviewReason string          // a code that says why a person must act

	IdempotencyKey  string
	Attempts        int // calls to create or cancel so far
	CreatedAt       time.Time
	SettledAt       time.Time
	CancelRequested bool
	RequestWaiting  bool // the relay has yet to apply a cancel, a verdict or a late answer
	WriteBackOwed   bool // the service's own table does not have this status yet

	Explanation string // why it is in this state, in plain words
	NextStep    string // what comes next, in plain words
}

// Settled reports whether the status is final, and neither the relay nor a person is about to change it.
func (r Reservation) Settled() bool {
	final := r.Status == Rejected || r.Status == Cancelled || r.Status == Confirmed && !r.CancelRequested
	return final && r.ReviewReason == "" && !r.RequestWaiting
}

//go:embed sql/get.sql
var getSQL string

// Get returns a reservation, or [ErrNotFound]. It needs the level viewer.
func Get(ctx context.Context, db DB, provider, key string) (Reservation, error) {
	var r Reservation
	var settledAt sql.NullTime
	err := db.QueryRow(ctx, getSQL, provider, key).Scan(
		&r.Provider, &r.Key, &r.Subject, &r.Status, &r.Version, &r.ProviderRef, (*[]byte)(&r.Result), &r.Reason,
		&r.ReviewReason, &r.IdempotencyKey, &r.Attempts, &r.CreatedAt, &settledAt, &r.CancelRequested,
		&r.RequestWaiting, &r.WriteBackOwed, &r.Explanation, &r.NextStep)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	if err != nil {
		return Reservation{}, explain(fmt.Sprintf("get %q of provider %q", key, provider), err)
	}
	r.SettledAt = settledAt.Time
	return r, nil
}

// Wait polls a reservation until it is settled or in review, or until patience runs out, and returns
// it as it then stands. Running out is no error, and the relay goes on: check [Reservation.Settled].
//
// Call it on a pool, after the commit. It holds no connection between polls, and needs the level viewer.
func Wait(ctx context.Context, db DB, provider, key string, patience time.Duration) (Reservation, error) {
	if isTransaction(db) {
		return Reservation{}, fmt.Errorf("wait: %w: the relay sees nothing before the commit; commit, then pass the pool", ErrInvalid)
	}
	const firstPause, longestPause = 10 * time.Millisecond, 200 * time.Millisecond
	// The end is not a deadline of ctx, because cancelling a query costs its connection.
	end := time.Now().Add(patience)
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		r, err := Get(ctx, db, provider, key)
		if err != nil || r.Settled() || r.ReviewReason != "" && !r.RequestWaiting || !time.Now().Before(end) {
			return r, err
		}
		select {
		case <-time.After(min(pause, time.Until(end))):
		case <-ctx.Done():
			return r, fmt.Errorf("wait for %q: %w", key, ctx.Err())
		}
	}
}
