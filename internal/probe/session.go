package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/outbox-relay/outbox-relay/provider"
)

const firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second

// session makes the calls of one run, and remembers what they may have booked.
type session struct {
	provider provider.Provider
	contract provider.Contract
	options  Options
	first    provider.Reservation
	firstRef string

	mu       sync.Mutex
	made     []provider.Reservation // one for each ref
	doubtful []provider.Reservation // a create may have booked without saying what
}

func (s *session) newReservation() provider.Reservation {
	id := uuid.NewString()
	key := "probe-" + id[:8]
	return provider.Reservation{Key: key, Subject: key, IdempotencyKey: id, Payload: s.options.Payload}
}

func (s *session) call(ctx context.Context, op provider.Operation, r provider.Reservation) provider.Answer {
	call, err := s.provider.Prepare(op, r)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return provider.Answer{Outcome: provider.NotSent, Detail: err.Error()}
	}
	// An interrupt lets a call finish, so that what it booked is known.
	deadline := time.Now().Add(s.contract.Timeout(op))
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	answer := call.Send(ctx, deadline)
	if op == provider.Create {
		s.note(r, answer)
	}
	return answer
}

func (s *session) note(r provider.Reservation, answer provider.Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Ref = answer.Ref
	if answer.Result != "" {
		r.Result = json.RawMessage(answer.Result)
	}
	list := &s.made
	switch {
	case answer.Outcome == provider.Confirmed, answer.Outcome == provider.InProgress && answer.Ref != "":
	case answer.Outcome == provider.Unknown, answer.Outcome == provider.InProgress, answer.Outcome == provider.Review:
		list = &s.doubtful
	default:
		return
	}
	*list = append(slices.DeleteFunc(*list, func(known provider.Reservation) bool { return known.Key == r.Key && known.Ref == r.Ref }), r)
}

// bookings returns the refs of what a key has booked.
func (s *session) bookings(r provider.Reservation) (refs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, made := range s.made {
		if made.Key == r.Key {
			refs = append(refs, made.Ref)
		}
	}
	return refs
}

func isThrottled(answer provider.Answer) bool { return answer.HTTPStatus == http.StatusTooManyRequests }

func isPending(answer provider.Answer) bool {
	return answer.Outcome == provider.InProgress || isThrottled(answer)
}

// poll repeats a call while again says so, for at most Options.Wait.
func (s *session) poll(ctx context.Context, op provider.Operation, r provider.Reservation, again func(answer provider.Answer, sentAt time.Time) bool) provider.Answer {
	ctx, cancel := context.WithTimeout(ctx, s.options.Wait)
	defer cancel()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		sentAt := time.Now()
		answer := s.call(context.WithoutCancel(ctx), op, r)
		if !again(answer, sentAt) {
			return answer
		}
		select {
		case <-ctx.Done():
			return answer
		case <-time.After(max(pause, answer.RetryAfter)):
		}
	}
}

func whilePending(answer provider.Answer, _ time.Time) bool { return isPending(answer) }

// book creates, and follows what is in progress to its end.
func (s *session) book(ctx context.Context, r provider.Reservation) provider.Answer {
	canLookUp := s.contract.LookupTimeout > 0
	answer := s.poll(ctx, provider.Create, r, func(answer provider.Answer, _ time.Time) bool {
		return isThrottled(answer) || answer.Outcome == provider.InProgress && !canLookUp && !answer.NoRepeat && s.contract.Mode == provider.ModeReplay
	})
	if answer.Outcome != provider.InProgress || !canLookUp {
		return answer
	}
	r.Ref = answer.Ref
	answer = s.poll(ctx, provider.Lookup, r, func(answer provider.Answer, _ time.Time) bool {
		return isPending(answer) || answer.Outcome == provider.Absent
	})
	if answer.Outcome == provider.Confirmed {
		answer.Ref = cmp.Or(answer.Ref, r.Ref)
		s.note(r, answer)
	}
	return answer
}

// cleanUp cancels each booking, and names whatever may be left.
func (s *session) cleanUp(ctx context.Context, report func(Finding)) {
	for _, r := range slices.Clone(s.doubtful) {
		if len(s.bookings(r)) > 0 {
			continue
		}
		if s.contract.LookupTimeout > 0 {
			if answer := s.poll(ctx, provider.Lookup, r, whilePending); answer.Outcome == provider.Confirmed {
				s.note(r, answer)
				continue
			}
		}
		report(Finding{"cancel", Failed, fmt.Sprintf("the key %s (idempotency key %s) may have booked: look for it by hand", r.Key, r.IdempotencyKey)})
	}
	for i, r := range s.made {
		r.CancelRound = i // Two bookings of one key need two cancel keys.
		verdict, detail := s.cancel(ctx, r)
		report(Finding{"cancel " + cmp.Or(r.Ref, r.Key), verdict, detail})
	}
}

func (s *session) cancel(ctx context.Context, r provider.Reservation) (Verdict, string) {
	if s.contract.CancelTimeout == 0 {
		return Unproved, "there is no cancel: cancel it by hand"
	}
	if answer := s.poll(ctx, provider.Cancel, r, whilePending); answer.Outcome != provider.Cancelled {
		return Failed, describe(answer) + ": cancel it by hand"
	}
	if s.contract.LookupTimeout == 0 || len(s.bookings(r)) > 1 {
		return Passed, string(provider.Cancelled)
	}
	answer := s.poll(ctx, provider.Lookup, r, func(answer provider.Answer, _ time.Time) bool {
		return isPending(answer) || answer.Outcome == provider.Confirmed
	})
	if answer.Outcome == provider.Confirmed {
		return Failed, fmt.Sprintf("the lookup still says confirmed after %s: cancel it by hand, or give the lookup a rule for cancelled", s.options.Wait)
	}
	return Passed, "cancelled; the lookup says " + string(answer.Outcome)
}
