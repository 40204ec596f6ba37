package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
)

func TestEachStatementOfAWriteBackRunsThoughAnEarlierOneMatchedEveryChange(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	payments := s.provider(sim.Config{}, sim.Block{Name: "payments", Extra: `write_back: |
  UPDATE orders o SET status = c.status FROM changes c WHERE o.id = c.subject RETURNING c.key;
  WITH paid AS (UPDATE orders o SET ref = c.provider_ref FROM changes c WHERE o.id = c.subject RETURNING c.key)
  SELECT key, outbox.enqueue('hotel', key, '{}') FROM paid`})
	payments.Order("trip")
	s.StartRelay()
	s.AwaitSettled()
	require.Len(t, hotel.Held("trip"), 1)
}

func TestAStepThatAChainEnqueuesAgainAfterARestoreIsNotBookedTwice(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]string{
		"with the status": "",
		"when owed":       "ALTER TABLE orders ADD CONSTRAINT not_yet CHECK (status = 'PENDING') NOT VALID",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			hotel := s.provider(sim.Config{Mode: sim.None}, sim.Block{Lookup: true, Extra: "write_back: SELECT 1"})
			payments := s.provider(sim.Config{}, sim.Block{Name: "payments", Lookup: true, Extra: `write_back: |
  UPDATE orders o SET status = c.status FROM changes c WHERE o.id = c.subject AND c.status = 'CONFIRMED';
  SELECT outbox.enqueue('hotel', key, '{}') FROM changes WHERE status = 'CONFIRMED'`})
			payments.Order("old")
			s.Exec("CREATE TABLE backup AS TABLE outbox.state")
			replica := s.StartRelay()
			payments.AwaitStatus("old", outbox.Confirmed)
			s.AwaitSettled()
			replica.Stop()

			s.Exec(`TRUNCATE outbox.state, outbox.event, outbox.river_job; INSERT INTO outbox.state TABLE backup;
				DELETE FROM outbox.reservation WHERE provider = 'hotel'; UPDATE orders SET status = 'PENDING';` + spoil)
			recovery, err := relay.New(t.Context(), s.Options())
			require.NoError(t, err)
			defer recovery.Close()
			_, err = recovery.Recover(t.Context())
			require.NoError(t, err)

			payments.Order("new")
			s.StartRelay()
			payments.AwaitStatus("old", outbox.Confirmed)
			payments.AwaitStatus("new", outbox.Confirmed)
			s.Exec("ALTER TABLE orders DROP CONSTRAINT IF EXISTS not_yet")
			s.AwaitSettled()
			for _, key := range []string{"old", "new"} {
				require.Equal(t, outbox.Confirmed, hotel.Get(key).Status, key)
				require.Len(t, hotel.Calls(key, sim.Create), 1, key)
			}
		})
	}
}
