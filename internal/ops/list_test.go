package ops

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

func keysOf(t *testing.T, s *Service, filter Filter, paging Paging) []string {
	t.Helper()
	keys := []string{}
	for reservation, err := range s.All(t.Context(), filter, paging) {
		require.NoError(t, err)
		keys = append(keys, reservation.Key)
	}
	return keys
}

func TestPagingYieldsEachMatchOnceWhateverTheFilter(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		var filter Filter
		conditions := []string{"true"}
		sometimes := func(oneIn int, condition string, set func()) {
			if random.IntN(oneIn) == 0 {
				conditions = append(conditions, condition)
				set()
			}
		}
		status := rules.Statuses()[random.IntN(6)]
		provider := []string{"payments", "rare"}[random.IntN(2)]
		sometimes(2, "status = '"+string(status)+"'", func() { filter.Status = status })
		sometimes(2, "provider = '"+provider+"'", func() { filter.Provider = provider })
		sometimes(2, "open", func() { filter.Open = true })
		sometimes(6, "review_reason IS NOT NULL", func() { filter.Review = true })
		sometimes(8, "review_reason = 'unresolved'", func() { filter.ReviewReason = "unresolved" })
		sometimes(6, "write_back_owed", func() { filter.Owed = true })
		sometimes(4, "id <= 2010", func() { filter.OlderThan = 2 * time.Hour })
		paging := Paging{OldestFirst: random.IntN(2) == 0, Size: 20 + random.IntN(300)}
		viewer.scanLimit = 50 + random.IntN(400)

		want := db.keys(strings.Join(conditions, " AND "))
		if !paging.OldestFirst {
			slices.Reverse(want)
		}
		require.Equal(t, want, keysOf(t, viewer, filter, paging), "%v %+v", conditions, paging)
	}
}

func TestSearchFindsAKeyASubjectAndAProvidersID(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	for _, condition := range []string{"status = 'CONFIRMED' AND NOT open", "write_back_owed"} {
		key := db.keys(condition)[0]
		for _, prefix := range []string{"o-", "order-", "ref-"} {
			search := prefix + strings.TrimPrefix(key, "o-")
			assert.Equal(t, []string{key}, keysOf(t, viewer, Filter{Search: search}, Paging{}), search)
		}
	}
	assert.Empty(t, keysOf(t, viewer, Filter{Search: "o-%"}, Paging{}))
	assert.Empty(t, keysOf(t, viewer, Filter{IDs: []int64{}}, Paging{}))
	assert.Equal(t, []string{"o-9", "o-2"}, keysOf(t, viewer, Filter{IDs: []int64{2, 9}}, Paging{}))
}

func TestAMistakenFilterIsRefusedAndNotTakenForNoMatch(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	for want, filter := range map[string]Filter{
		`unknown provider "hotle"`: {Provider: "hotle"},
		`unknown status "stuck"`:   {Status: "stuck"},
		"unknown review reason":    {ReviewReason: "unresolvd"},
		"not UTF-8":                {Search: "a\x00"},
		"negative":                 {OlderThan: -time.Hour},
	} {
		_, err := viewer.List(t.Context(), filter, Paging{})
		assert.ErrorAs(t, err, new(*Refusal))
		assert.ErrorContains(t, err, want)
	}
}

func TestShowNeedsTheProviderOnlyWhereTheKeyIsAmbiguous(t *testing.T) {
	db := newDatabase(t)
	viewer, _ := db.as("viewer")
	db.exec(`SELECT outbox.enqueue('rare', 'o-2', '{"amount": 12345678901234567890.10}')`)

	_, err := viewer.Show(t.Context(), "", "o-2")
	assert.ErrorContains(t, err, "hotel and rare")
	_, err = viewer.Show(t.Context(), "hotel", "nothing")
	assert.ErrorIs(t, err, ErrNotFound)
	detail, err := viewer.Show(t.Context(), "rare", "o-2")
	require.NoError(t, err)
	assert.Contains(t, string(detail.Payload), "12345678901234567890.10")
	assert.Equal(t, "enqueue", detail.History[0].Operation)
}
