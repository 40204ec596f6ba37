package relay

import (
	"context"
	"fmt"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/store"
)

// Recover is for after the database lost commits, in a restore or an asynchronous failover. It puts
// every open reservation in doubt and forbids its create, since it may have been booked since. What
// their write-backs go on to enqueue starts in doubt too. Run it before any replica starts. It
// returns how many it visited, and is safe to repeat.
func (r *Relay) Recover(ctx context.Context) (visited int, err error) {
	if live, err := r.store.LiveReplicas(ctx); err != nil {
		return 0, err
	} else if live > 0 {
		return 0, fmt.Errorf("%d replicas are running: stop them, wait %s, and run this again", live, store.DeadAfter)
	}
	for after := int64(0); ; {
		page, err := r.store.MarkRestored(ctx, after)
		if err != nil {
			return visited, err
		}
		err = r.each(page, func(route *route, id int64) error {
			return route.edit(ctx, id, 0, func(d *draft) error {
				// Anything applied before this could end a reservation that has been booked since.
				if !d.hasNews() { // else edit has just applied it
					d.apply(rules.Restored{})
				}
				return d.finish(ctx, false)
			})
		})
		if err != nil {
			return visited, err
		}
		visited += len(page.Found)
		if after = page.Next; after == 0 {
			return visited, nil
		}
	}
}
