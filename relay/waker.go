package relay

import (
	"context"
	"time"

	"github.com/riverqueue/river/riverdriver"

	"github.com/outbox-relay/outbox-relay/internal/store"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

const (
	// After any work the wait between polls doubles from the shortest to the longest.
	shortestPollWait = 2 * time.Millisecond
	longestPollWait  = 400 * time.Millisecond
)

// waker tells River when to fetch, and from where. Not every enqueue notifies, so it also polls: quickly just after
// any work, and for all queues in one query. To River it is the connection that listens.
type waker struct {
	store         *store.Store
	heads         *heads
	stirred       chan struct{}
	notifications chan *riverdriver.Notification
}

func newWaker(s *store.Store) *waker {
	return &waker{
		store: s, heads: newHeads(s.QueueHeads),
		stirred: make(chan struct{}, 1), notifications: make(chan *riverdriver.Notification, 1000),
	}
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
	for wait := shortestPollWait; ; {
		due, err := w.heads.poll(ctx, queues)
		if err != nil {
			return err
		}
		rest := min(max(shortestPollWait, w.heads.rest), longestPollWait)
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
