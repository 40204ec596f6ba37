package relaytest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

func TestMain(m *testing.M) { Main(m) }

func TestTheJudgeFindsEachKindOfDisagreement(t *testing.T) {
	t.Parallel()
	w := New(t)
	hotel := w.AddProvider(simulator.Config{Mode: simulator.None}, simulator.Block{})
	hotel.OrderMany("o", 5)
	hotel.Order("o-6", simulator.SoldOut)
	w.StartRelay()
	w.AwaitSettled()
	hotel.RequireLedgerAgrees()
	w.RequireOrdersAgree()

	w.Exec(`UPDATE outbox.state SET status = 'REJECTED' WHERE id = 1;
		UPDATE outbox.state SET provider_ref = 'another' WHERE id = 2;
		DELETE FROM outbox.reservation WHERE id IN (3, 4);
		UPDATE outbox.state SET status = 'CONFIRMED' WHERE id = 6`)
	hotel.Order("o-4")
	hotel.AwaitStatus("o-4", "CONFIRMED")
	broken := hotel.disagreements()
	require.Len(t, broken, 5)
	for _, want := range []string{"o-1 is REJECTED", "o-2 has the ref", "o-3 was booked, and has no", "o-4 was booked 2 times", "o-6 is CONFIRMED"} {
		require.Contains(t, strings.Join(broken, "\n"), want)
	}
}
