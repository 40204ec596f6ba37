package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	largestBasket = 40
	lineLength    = 4
)

// producer is one of the service's threads. It remembers what it committed, apart from the database.
type producer struct {
	name      string
	random    *rand.Rand
	db        *pgxpool.Pool
	providers []*provider

	baskets int
	wishes  map[string]wish
	recent  []item // candidates for a cancel
}

type item struct{ provider, key string }

// basket is one transaction: some new orders for one provider, and some cancels.
type basket struct {
	provider          *provider
	keys              []string
	lines             []*string // nil for an order in no line
	deadline          *time.Duration
	cancels           []item
	rollBack, dawdles bool
}

func (p *producer) fill() basket {
	p.baskets++
	chance := func(share float64) bool { return p.random.Float64() < share }
	b := basket{provider: pick(p.random, p.providers), rollBack: chance(0.05), dawdles: chance(0.1)}
	if chance(0.05) {
		b.deadline = new(time.Duration(p.random.IntN(3000)) * time.Millisecond)
	}
	inLines := chance(0.1)
	for i := range 1 + p.random.IntN(largestBasket) {
		key := fmt.Sprintf("%s-%d-%d", p.name, p.baskets, i)
		b.keys, b.lines = append(b.keys, key), append(b.lines, nil)
		if inLines {
			b.lines[i] = &b.keys[i-i%lineLength]
		}
		if !b.rollBack {
			p.recent = append(p.recent, item{b.provider.name, key})
		}
	}
	p.recent = p.recent[max(0, len(p.recent)-4*largestBasket):]
	for range b.keys {
		if chance(0.06) && len(p.recent) > 0 {
			b.cancels = append(b.cancels, pick(p.random, p.recent))
		}
	}
	return b
}

// order sends the next basket until the database acknowledges it, and returns how many orders that committed.
func (p *producer) order(ctx context.Context) (int, error) {
	b := p.fill()
	for err := p.send(ctx, b); err != nil; err = p.send(ctx, b) {
		if !sleep(ctx, 100*time.Millisecond) {
			return 0, fmt.Errorf("commit orders: %w", err)
		}
	}
	if b.rollBack {
		for _, key := range b.keys {
			p.wishes[key] = wish{}
		}
		return 0, nil
	}
	for i, key := range b.keys {
		w := wish{committed: true, hasDeadline: b.deadline != nil, hasLookup: b.provider.hasLookup}
		if b.lines[i] != nil && i%lineLength > 0 {
			w.after = b.keys[i-1]
		}
		p.wishes[key] = w
	}
	for _, cancel := range b.cancels {
		w := p.wishes[cancel.key]
		w.cancelled = true
		p.wishes[cancel.key] = w
	}
	return len(b.keys), nil
}

func (p *producer) send(ctx context.Context, b basket) error {
	batch := &pgx.Batch{}
	// A repeat must write too, or its commit would not wait for a synchronous standby.
	batch.Queue("INSERT INTO orders (id) SELECT unnest($1::text[]) ON CONFLICT (id) DO UPDATE SET unwanted = orders.unwanted", b.keys)
	batch.Queue(`SELECT outbox.enqueue($1, key, jsonb_build_object('guest', key), ordering_key => line, deadline => now() + $4::interval)
		FROM unnest($2::text[], $3::text[]) basket (key, line)`, b.provider.name, b.keys, b.lines, b.deadline)
	for _, cancel := range b.cancels {
		batch.Queue("UPDATE orders SET unwanted = true WHERE id = $1", cancel.key)
		batch.Queue("SELECT outbox.cancel($1, $2)", cancel.provider, cancel.key)
	}

	tx, err := p.db.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}
	if b.dawdles { // its locks get in the way of write-backs, and later ids commit before its own
		time.Sleep(100 * time.Millisecond)
	}
	if b.rollBack {
		return tx.Rollback(ctx)
	}
	return tx.Commit(ctx)
}

func pick[T any](random *rand.Rand, among []T) T { return among[random.IntN(len(among))] }

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
