package relay

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river/riverdriver"

	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

const (
	// After any work the wait between polls doubles from the shortest to the longest.
	shortestPollWait = 2 * time.Millisecond
	longestPollWait  = 400 * time.Millisecond
	// A job can turn up before its queue's head, as when a long transaction commits. Only a poll from
	// the queues' starts finds it. Every poll is such a one, until dead rows make that slow.
	longestFullPollWait = 30 * time.Second
)

// pacer keeps a repeated query from costing a busy database much.
type pacer struct{ last time.Duration }

// rest returns how long to wait after a run. One slow run alone, as on a new connection, does not count.
func (p *pacer) rest(took time.Duration) time.Duration {
	const timesAsLong = 20
	rest := timesAsLong * min(took, p.last)
	p.last = took
	return rest
}

// waker tells River when to fetch, and from where. Not every enqueue notifies, so it also polls: quickly just after
// any work, and for all queues in one query. To River it is the connection that listens.
type waker struct {
	store         *store.Store
	heads         atomic.Pointer[map[string]store.Head] // by queue
	stirred       chan struct{}
	notifications chan *riverdriver.Notification
}

func newWaker(s *store.Store) *waker {
	w := &waker{store: s, stirred: make(chan struct{}, 1), notifications: make(chan *riverdriver.Notification, 1000)}
	w.heads.Store(&map[string]store.Head{})
	return w
}

// wake has River fetch from a queue.
func (w *waker) wake(queue string) {
	w.notify("river_insert", `{"queue":"`+queue+`"}`)
}

// stir says that more jobs may be due soon.
func (w *waker) stir() {
	select {
	case w.stirred <- struct{}{}:
	default:
	}
}

func (w *waker) poll(ctx context.Context, queues []string) error {
	var anyPoll, fullPoll pacer
	// The first is not a full one, so that the heads move on even if every full one times out.
	nextFull := time.Now().Add(shortestPollWait)
	for wait := shortestPollWait; ; {
		began, from := time.Now(), *w.heads.Load()
		full := began.After(nextFull)
		if full {
			from = nil
		}
		heads, due, err := w.store.QueueHeads(ctx, queues, from)
		if err != nil {
			return err
		}
		w.heads.Store(&heads)
		took := time.Since(began)
		if full {
			nextFull = time.Now().Add(min(fullPoll.rest(took), longestFullPollWait))
		}
		rest := min(max(shortestPollWait, anyPoll.rest(took)), longestPollWait)
		for _, queue := range due {
			w.wake(queue)
		}

		if !sleep(ctx, rest) {
			return nil
		}
		select {
		case <-w.stirred:
			wait = shortestPollWait
			sleep(ctx, shortestPollWait) // let those that committed beside the stirrer finish
		case <-time.After(wait - rest):
			wait = min(2*max(wait, rest), longestPollWait)
		case <-ctx.Done():
		}
	}
}

func (w *waker) listen(ctx context.Context) error {
	return w.store.Listen(ctx, func(topic, payload string) {
		w.notify(topic, payload)
		w.stir() // the new job may lie before its queue's head
	})
}

// A notification that does not fit is dropped: River and poll both look for what they missed.
func (w *waker) notify(topic, payload string) {
	select {
	case w.notifications <- &riverdriver.Notification{Topic: topic, Payload: payload}:
	default:
	}
}

func (w *waker) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case notification := <-w.notifications:
		return notification, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// The waker keeps its own connection alive, and listens to all of River's topics.

func (*waker) Close(context.Context) error            { return nil }
func (*waker) Connect(context.Context) error          { return nil }
func (*waker) Listen(context.Context, string) error   { return nil }
func (*waker) Ping(context.Context) error             { return nil }
func (*waker) Schema() string                         { return schema.Name }
func (*waker) SetAfterConnectExec(string)             {}
func (*waker) Unlisten(context.Context, string) error { return nil }
