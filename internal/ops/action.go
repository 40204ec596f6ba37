package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Action is a request to the relay, which applies it a moment later.
type Action struct {
	Verdict rules.Verdict // empty for a cancel
	Note    string        // required with a verdict
	Ref     string        // the provider's id; only with the verdict confirmed
	Actor   string        // who asks; the history adds the database role
}

// Fits reports whether the action can change the reservation.
func (a Action) Fits(r Reservation) bool {
	if a.Verdict == "" {
		return !r.CancelRequested && r.Status != rules.Rejected && r.Status != rules.Cancelled
	}
	return slices.Contains(r.Verdicts, a.Verdict)
}

// Target names a reservation to act on.
type Target struct {
	Provider string `json:"provider"`
	Key      string `json:"key"`
	// What the operator saw when they decided. Unless Version is 0, the action is refused with
	// ErrChanged if the reservation has moved on.
	Version  int `json:"-"`
	Attempts int `json:"-"`
}

// Target names the reservation as it is now.
func (r Reservation) Target() Target {
	return Target{Provider: r.Provider, Key: r.Key, Version: r.Version, Attempts: r.Attempts}
}

// Do submits an action on one reservation, and returns the status that it has until the relay acts.
func (s *Service) Do(ctx context.Context, action Action, target Target) (rules.Status, error) {
	results, err := s.submit(ctx, action, []Target{target})
	if err != nil {
		return "", err
	}
	return results[0].Status, results[0].Err
}

// submit acts on the targets in one transaction, which an error rolls back.
func (s *Service) submit(ctx context.Context, action Action, targets []Target) ([]Result, error) {
	var providers, keys []string
	var versions, attempts []int
	for _, t := range targets {
		providers, keys = append(providers, t.Provider), append(keys, t.Key)
		versions, attempts = append(versions, t.Version), append(attempts, t.Attempts)
	}
	statuses, err := query(ctx, s.db, "act", pgx.NamedArgs{
		"verdict": string(action.Verdict), "note": strings.TrimSpace(action.Note), "ref": action.Ref, "actor": action.Actor,
		"providers": providers, "keys": keys, "versions": versions, "attempts": attempts,
	}, pgx.RowTo[*rules.Status])
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(targets))
	for i, target := range targets {
		results[i].Target = target
		if statuses[i] == nil {
			results[i].Err = &Refusal{ErrChanged, fmt.Sprintf("%q has changed since it was shown", target.Key), "Look at it again."}
		} else {
			results[i].Status = *statuses[i]
		}
	}
	return results, nil
}
