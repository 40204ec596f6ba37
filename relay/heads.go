package relay

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/store"
)

type headsByQueue = map[string]store.Head

// heads knows where each queue's waiting jobs begin. A job can turn up before its queue's head, as when a
// long transaction commits, and only a full poll, from the queues' starts, finds it. Nearly every poll is
// a full one, until dead rows make that slow.
type heads struct {
	search  func(ctx context.Context, queues []string, from headsByQueue) (_ headsByQueue, due []string, _ error)
	current atomic.Pointer[headsByQueue]

	anyPoll, fullPoll pacer
	nextFull          time.Time
	rest              time.Duration // before the next poll
}

func newHeads(search func(context.Context, []string, headsByQueue) (headsByQueue, []string, error)) *heads {
	h := &heads{search: search}
	h.current.Store(&headsByQueue{})
	return h
}

// of may be called beside poll.
func (h *heads) of(queue string) store.Head { return (*h.current.Load())[queue] }

// poll moves the heads, and returns the queues that have a job to fetch.
func (h *heads) poll(ctx context.Context, queues []string) ([]string, error) {
	began, from := time.Now(), *h.current.Load()
	full := !began.Before(h.nextFull)
	if full {
		from = nil
	} else if len(from) == 0 { // every full poll has timed out, and new orders need not wait for one
		from = headsByQueue{}
		for _, queue := range queues {
			from[queue] = store.Head{At: began}
		}
	}
	found, due, err := h.search(ctx, queues, from)
	took := time.Since(began)
	if full {
		h.nextFull = time.Now().Add(h.fullPoll.rest(took))
	}
	if err != nil {
		return nil, err
	}
	h.current.Store(&found)
	// If slow full polls could lengthen the rest, there would be no time for quick ones between them.
	if rest := h.anyPoll.rest(took); !full || rest < h.rest {
		h.rest = rest
	}
	return due, nil
}
