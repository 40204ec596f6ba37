package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

func TestTheRecipeForAChainEndsRightWhenAnswersAreLostAtEachStep(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/recipes.md")
	require.NoError(t, err)
	samples := regexp.MustCompile("(?s)```(?:sql|yaml)\n(.*?)```").FindAllStringSubmatch(string(page), 3)
	table, placeTrip, file := samples[0][1], samples[1][1], samples[2][1]

	// A trip's key names its ending, and the way in which each step's first call is lost.
	type ending struct{ payment, booking string }
	endings := map[string]ending{
		"booked": {"CONFIRMED", "CONFIRMED"}, "declined": {"REJECTED", ""}, "refused": {"CANCELLED", "REJECTED"},
		"room-cancelled": {"CANCELLED", "CANCELLED"}, "payment-cancelled": {"CANCELLED", "CANCELLED"},
	}
	losing := func(refuses string) sim.Config {
		return sim.Config{Hook: func(call sim.Request) sim.Fault {
			name, loss, _ := strings.Cut(call.Key, ".")
			refused := name == refuses && call.Operation == sim.Create
			switch {
			case call.Attempt == 1 && loss != "" && refused:
				return sim.DropBefore
			case call.Attempt == 1 && loss != "":
				return sim.Fault(loss)
			case refused:
				return sim.SoldOut
			}
			return sim.NoFault
		}}
	}

	s := newShop(t)
	payments, hotel := s.provider(losing("declined"), sim.Block{Name: "payments"}), s.provider(losing("refused"), sim.Block{})
	s.Exec(table)
	s.GrantRelay("SELECT, UPDATE ON trips")
	// The recipe is pointed at the simulators, and its waits are shortened.
	quickly := "\n    max_lag: 1s\n    retry: {initial: 20ms, max: 300ms}\n    breaker: {failures: 1000}"
	routes, err := config.Parse("relay.yaml", []byte(strings.NewReplacer(
		"https://payments.example", payments.URL+quickly, "https://hotel.example", hotel.URL+quickly,
		"path: /payments", "path: /reservations", "    create:\n", "    create:\n      timeout: 2s\n",
	).Replace(file)))
	require.NoError(t, err)
	require.Empty(t, s.StartRelay(func(o *relay.Options) { o.Routes = routes }).Warnings())

	trips := map[string]ending{}
	for name, want := range endings {
		for _, loss := range []sim.Fault{sim.NoFault, sim.DropAfter, sim.DropBefore, sim.ErrorAfter} {
			key := fmt.Sprint(name, ".", loss)
			trips[key] = want
			s.Exec(strings.ReplaceAll(placeTrip, "trip-1", key))
		}
	}
	s.AwaitSettled()
	s.Exec(`SELECT outbox.cancel('hotel', id) FROM trips WHERE id LIKE 'room-cancelled%';
		SELECT outbox.cancel('payments', id) FROM trips WHERE id LIKE 'payment-cancelled%'`)
	s.AwaitSettled()

	for key, want := range trips {
		got := relaytest.Value[[]string](s.World, "SELECT ARRAY[payment, coalesce(booking, '')] FROM trips WHERE id = $1", key)
		require.Equal(t, want, ending{got[0], got[1]}, key)
		require.Equal(t, want.payment == "CONFIRMED", len(payments.Held(key)) == 1, key)
		require.Equal(t, want.booking == "CONFIRMED", len(hotel.Held(key)) == 1, key)
		if want.booking == "" {
			require.Empty(t, hotel.Calls(key), key)
		} else {
			require.True(t, payments.Bookings(key)[0].CreatedAt.Before(hotel.Calls(key)[0].At), "%s was paid before it was booked", key)
		}
	}
}
