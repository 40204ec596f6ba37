package relay_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/relay"
)

// boxOffice stands for an API that configuration cannot describe, such as one behind an SDK.
// It sells one ticket for each key, and its first answer is lost.
type boxOffice struct{ tickets sync.Map }

func (*boxOffice) Contract() provider.Contract {
	return provider.Contract{Mode: provider.ModeReplay, Window: 24 * time.Hour, CreateTimeout: 10 * time.Second}
}

func (b *boxOffice) Prepare(_ provider.Operation, r provider.Reservation) (provider.Call, error) {
	request := fnv.New64a()
	fmt.Fprintf(request, "%s\x00%s", r.IdempotencyKey, r.Payload)
	return provider.Call{
		Fingerprint: request.Sum64(),
		Send: func(_ context.Context, sendBy time.Time) provider.Answer {
			if time.Now().After(sendBy) {
				return provider.Answer{Outcome: provider.NotSent}
			}
			ticket, known := b.tickets.LoadOrStore(r.IdempotencyKey, "ticket-for-"+r.Key)
			if !known {
				return provider.Answer{Outcome: provider.Unknown, Detail: "timed out"}
			}
			return provider.Answer{Outcome: provider.Confirmed, Ref: ticket.(string)}
		},
	}, nil
}

// A service can run the relay in its own process, with its own provider.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	server, err := postgres.Start(ctx, postgres.Options{NoFsync: true}) // stands for the service's database
	must(err)
	defer func() { must(server.Stop()) }()
	databaseURL := server.URL("postgres")
	db, err := pgxpool.New(ctx, databaseURL)
	must(err)
	defer db.Close()
	must(schema.Migrate(ctx, db, "tickets"))

	worker, err := relay.New(ctx, relay.Options{
		DatabaseURL: databaseURL,
		Routes:      []relay.Route{{Name: "tickets", Provider: &boxOffice{}, RetryInitial: 10 * time.Millisecond}},
	})
	must(err)
	defer worker.Close()
	var running sync.WaitGroup
	running.Go(func() { must(worker.Run(ctx)) })
	defer running.Wait()
	defer stop()

	_, err = outbox.Enqueue(ctx, db, outbox.Request{Provider: "tickets", Key: "o-1", Payload: `{"seat": "12A"}`})
	must(err)
	reservation, err := outbox.Wait(ctx, db, "tickets", "o-1", time.Minute)
	must(err)
	fmt.Println(reservation.Status, reservation.ProviderRef, "after", reservation.Attempts, "calls")
	// Output: CONFIRMED ticket-for-o-1 after 2 calls
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
