package store

import (
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// claimColumns are the parameters of claim.sql, in order.
func claimColumns(changes []*Change) []any {
	return []any{
		columnOf(changes, func(c *Change) int64 { return c.Row.ID }),
		columnOf(changes, func(c *Change) int64 { return c.Row.token }),
		columnOf(changes, func(c *Change) int64 { return c.token }),
		columnOf(changes, func(c *Change) string { return string(c.Record.Claim.Op) }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.Claim.At }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.Claim.Deadline }),
		columnOf(changes, func(c *Change) int64 { return int64(c.Record.Claim.Fingerprint) }),
		columnOf(changes, func(c *Change) int { return c.Record.Attempts }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.LastAttemptAt }),
		columnOf(changes, func(c *Change) time.Time { return c.QuietAt }),
		columnOf(changes, func(c *Change) string { return c.facts }),
	}
}

// isOnlyAClaim reports whether claim.sql would leave none of the change out.
func (c *Change) isOnlyAClaim() bool {
	is, claimed := &c.Record, c.Row.Record
	claimed.Claim, claimed.Attempts, claimed.LastAttemptAt, claimed.Facts = is.Claim, is.Attempts, is.LastAttemptAt, is.Facts
	return is.Claim.Op != "" && *is == claimed && c.Next == rules.Next{Op: is.Claim.Op, At: is.Claim.At} &&
		!c.NewJob && len(c.Events) == 0 && len(c.Consumed) == 0
}

// stateColumns are the parameters of the relation `change` in save.sql, in order.
func stateColumns(changes []*Change) []any {
	return []any{
		columnOf(changes, func(c *Change) int64 { return c.Row.ID }),
		columnOf(changes, func(c *Change) int64 { return c.Row.token }),
		columnOf(changes, func(c *Change) int64 { return c.token }),
		columnOf(changes, func(c *Change) string { return string(c.Record.Status) }),
		columnOf(changes, func(c *Change) int { return c.Record.Version }),
		columnOf(changes, func(c *Change) string { return c.Record.Ref }),
		columnOf(changes, func(c *Change) string { return c.Record.Result }),
		columnOf(changes, func(c *Change) string { return c.Record.Reason }),
		columnOf(changes, func(c *Change) string { return string(c.Record.Review) }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.OpenSince }),
		columnOf(changes, func(c *Change) string { return string(c.Record.Claim.Op) }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.Claim.At }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.Claim.Deadline }),
		columnOf(changes, func(c *Change) int64 { return int64(c.Record.Claim.Fingerprint) }),
		columnOf(changes, func(c *Change) int { return c.Record.Attempts }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.LastAttemptAt }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.SentUntil }),
		columnOf(changes, func(c *Change) time.Time { return c.QuietAt }),
		columnOf(changes, func(c *Change) string { return string(c.Record.LastLookup) }),
		columnOf(changes, func(c *Change) bool { return c.Record.CancelRequested }),
		columnOf(changes, func(c *Change) time.Time { return c.Record.SettledAt }),
		columnOf(changes, func(c *Change) string { return c.facts }),
		columnOf(changes, func(c *Change) int { return len(c.Events) }),
		columnOf(changes, func(c *Change) string { return string(c.Next.Op) }),
		columnOf(changes, func(c *Change) time.Time { return c.Next.At }),
		columnOf(changes, func(c *Change) bool { return c.NewJob }),
		columnOf(changes, func(c *Change) bool { return c.Record.Settled() }),
		columnOf(changes, (*Change).leftStatus),
		columnOf(changes, (*Change).secondsToSettle),
	}
}

func updatesOf(changes []*Change) []update {
	updates := make([]update, len(changes))
	for i, c := range changes {
		updates[i] = update{token: c.token, id: c.Row.ID, subject: c.Row.Subject, status: string(c.Record.Status), ref: c.Record.Ref}
	}
	return updates
}

// leftStatus returns the status that the change leaves, or "" if it stays.
func (c *Change) leftStatus() string {
	if c.Record.Status == c.Row.Record.Status {
		return ""
	}
	return string(c.Row.Record.Status)
}

func (c *Change) secondsToSettle() float64 {
	return max(0, min(c.Record.SettledAt.Sub(c.Row.CreatedAt), c.Record.SettledAt.Sub(c.Record.RunAt)).Seconds())
}

// childColumns are the parameters of the relations `event` and `consumed` in save.sql, in order.
func childColumns(changes []*Change) []any {
	type event struct {
		*Event
		change *Change
		seq    int
	}
	type request struct {
		id     int64
		change *Change
	}
	var events []event
	var requests []request
	for _, c := range changes {
		for i := range c.Events {
			events = append(events, event{&c.Events[i], c, c.Row.events + i + 1})
		}
		for _, id := range c.Consumed {
			requests = append(requests, request{id, c})
		}
	}
	return []any{
		columnOf(events, func(e event) int64 { return e.change.token }),
		columnOf(events, func(e event) int64 { return e.change.Row.ID }),
		columnOf(events, func(e event) int { return e.seq }),
		columnOf(events, func(e event) time.Time { return e.At }),
		columnOf(events, func(e event) string { return e.Operation }),
		columnOf(events, func(e event) string { return e.Outcome }),
		columnOf(events, func(e event) string { return e.Detail }),
		columnOf(events, func(e event) string { return e.Actor }),
		columnOf(events, func(e event) int { return e.HTTPStatus }),
		columnOf(events, func(e event) int64 { return (e.Duration + time.Millisecond - 1).Milliseconds() }),

		columnOf(requests, func(q request) int64 { return q.change.token }),
		columnOf(requests, func(q request) int64 { return q.change.Row.ID }),
		columnOf(requests, func(q request) int64 { return q.id }),
	}
}
