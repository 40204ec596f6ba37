package demo

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
)

// scene is one order's story. Only its title is written here: the rest is read from what happened.
type scene struct {
	title            string
	provider         string
	fault            simulator.Fault
	rollBack, cancel bool
}

var scenes = []scene{
	{title: "All goes well.", provider: hotel},
	{title: "The shop's transaction rolls back, so no call is made.", provider: hotel, rollBack: true},
	{title: "The hotel books, but answers too late. The call is repeated under the same key.", provider: hotel, fault: simulator.LateAnswer},
	{title: "The airline's answer is lost. A repeat would book twice, so the relay looks it up.", provider: airline, fault: simulator.DropAfter},
	{title: "The hotel is sold out.", provider: hotel, fault: simulator.SoldOut},
	{title: "The customer cancels a booking.", provider: hotel, cancel: true},
	{title: "The taxi firm's answer is lost. It has no keys and no lookup, so a person is asked.", provider: taxi, fault: simulator.DropAfter},
}

// patience is far more than a scene takes, even on a busy machine.
const patience = time.Minute

// Tour plays each scene after a pause, and tells what became of its order. The relay must be running.
func (d *Demo) Tour(ctx context.Context, pause time.Duration) error {
	d.setTouring(true)
	defer d.setTouring(false)
	d.say("\nThe shop places each order in one transaction:\n")
	d.say("  INSERT INTO orders (id) VALUES ('order-1');")
	d.say(`  SELECT outbox.enqueue('hotel', 'order-1', '{"room": 12}');`)
	for i, s := range scenes {
		sleep(ctx, pause)
		d.say("\n%d. %s", i+1, s.title)
		if err := d.play(ctx, s); err != nil {
			return fmt.Errorf("play scene %d: %w", i+1, err)
		}
	}
	return nil
}

func (d *Demo) play(ctx context.Context, s scene) error {
	if s.rollBack {
		id, err := d.shop.place(ctx, s.provider, s.fault, pgx.Tx.Rollback)
		if err != nil {
			return err
		}
		return d.tell(ctx, s, id, "rolled back")
	}
	id, err := d.shop.place(ctx, s.provider, s.fault, pgx.Tx.Commit)
	if err != nil {
		return err
	}
	story, err := d.await(ctx, id, func(c relay.Change) bool { return c.To != outbox.Unknown })
	if err == nil && s.cancel {
		if _, err = outbox.Cancel(ctx, d.shop.Pool, s.provider, id, "the customer changed plans"); err == nil {
			story, err = d.await(ctx, id, func(c relay.Change) bool { return c.To == outbox.Cancelled })
		}
	}
	if err != nil {
		return err
	}
	return d.tell(ctx, s, id, story)
}

// await returns the statuses that an order went through, once it is done or in review.
func (d *Demo) await(ctx context.Context, id string, done func(relay.Change) bool) (string, error) {
	for end := time.Now().Add(patience); time.Now().Before(end); {
		if !sleep(ctx, 10*time.Millisecond) {
			return "", ctx.Err()
		}
		story := string(outbox.Pending)
		for _, change := range d.changesOf(id) {
			if change.To != change.From {
				story += " -> " + string(change.To)
			}
			if change.Review != "" {
				return story + ", in review", nil
			}
			if done(change) {
				return story, nil
			}
		}
	}
	return "", fmt.Errorf("%s did not settle within %s", id, patience)
}

//go:embed sql/calls.sql
var callsSQL string

func (d *Demo) tell(ctx context.Context, s scene, id, story string) error {
	var calls string
	if err := d.shop.Pool.QueryRow(ctx, callsSQL, id).Scan(&calls); err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	d.say("   %-9s %s", id, story)
	d.say("   %-9s %s", "calls", calls)
	d.say("   %-9s holds %s", s.provider, refs(d.providers[s.provider].Held(id)))
	return nil
}

func refs(bookings []simulator.Booking) string {
	if len(bookings) == 0 {
		return "nothing"
	}
	var refs []string
	for _, booking := range bookings {
		refs = append(refs, booking.Ref)
	}
	return strings.Join(refs, " and ")
}

func (d *Demo) setTouring(touring bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.touring = touring
}

func (d *Demo) record(change relay.Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.touring {
		d.changes[change.Key] = append(d.changes[change.Key], change)
	}
}

func (d *Demo) changesOf(key string) []relay.Change {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changes[key]
}
