package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachRefusalHasItsSQLStateCauseAndHint(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.run("SELECT outbox.enqueue('hotel', 'o-1', '{}', idempotency_key => 'taken')")
	for _, c := range []struct{ code, call, cause string }{
		{"OB001", "enqueue('hotl', 'k', '{}')", "unknown provider 'hotl'"},
		{"OB001", "enqueue(NULL, 'k', '{}')", "unknown provider NULL"},
		{"OB001", "cancel('hotl', 'o-1')", "unknown provider"},
		{"OB001", "pause('hotl')", "unknown provider"},
		{"OB002", "enqueue('hotel', 'o-1', '[]')", "another payload"},
		{"OB002", "enqueue('hotel', 'k', '{}', idempotency_key => 'taken')", "belongs to another key"},
		{"OB003", "enqueue('hotel', repeat('k', 256), '{}')", "key has 256 characters"},
		{"OB003", "enqueue('hotel', 'k', '{}', subject => repeat('s', 256))", "subject has 256"},
		{"OB003", "enqueue('hotel', 'k', '{}', ordering_key => repeat('s', 256))", "ordering_key has 256"},
		{"OB003", "enqueue('hotel', 'k', '{}', idempotency_key => repeat('s', 256))", "idempotency_key has 256"},
		{"OB003", "enqueue('hotel', 'k', to_jsonb(repeat('p', 1048575)))", "payload has 1048577 bytes"},
		{"OB003", "enqueue('hotel', 'k', (repeat('[', 65) || '1' || repeat(']', 65))::jsonb)", "deeper than 64"},
		{"OB003", "enqueue('hotel', 'k', ('[' || repeat('1e131071,', 20000) || '1]')::jsonb)", "digits"},
		{"OB003", "enqueue('hotel', 'k', ('[' || repeat('0e-16383,', 20000) || '1]')::jsonb)", "digits"},
		{"OB003", "cancel('hotel', 'o-1', repeat('r', 2001))", "reason has 2001"},
		{"OB003", "resolve('hotel', 'o-1', 'absent', repeat('n', 2001))", "note has 2001"},
		{"OB003", "resolve('hotel', 'o-1', 'confirmed', 'seen', repeat('r', 513))", "provider_ref has 513"},
		{"OB004", "cancel('hotel', 'o-2')", "no reservation with key 'o-2'"},
		{"OB004", "cancel('flight', 'o-1')", "flight has no reservation"},
		{"OB004", "cancel('hotel', NULL)", "key NULL"},
		{"OB004", "resolve('hotel', 'o-2', 'absent', 'looked')", "no reservation"},
		{"OB004", "erase('hotel', 'o-2')", "no reservation"},
		{"OB005", "enqueue('hotel', NULL, '{}')", "key is null"},
		{"OB005", "enqueue('hotel', '', '{}')", "key is empty"},
		{"OB005", "enqueue('hotel', 'k', NULL)", "payload is null"},
		{"OB005", "enqueue('hotel', 'k', '{}', subject => '')", "subject is empty"},
		{"OB005", "enqueue('hotel', 'k', '{}', priority => 0)", "priority is 0"},
		{"OB005", "enqueue('hotel', 'k', '{}', priority => 5)", "priority is 5"},
		{"OB005", "enqueue('hotel', 'k', '{}', deadline => 'infinity')", "years 1 to 9999"},
		{"OB005", "enqueue('hotel', 'k', '{}', run_at => '-infinity')", "years 1 to 9999"},
		{"OB005", "enqueue('hotel', 'k', '{}', idempotency_key => 'taken ')", "HTTP header"},
		{"OB005", `enqueue('hotel', 'k', '{}', idempotency_key => E'a\r\nHost: b')`, "HTTP header"},
		{"OB005", "resolve('hotel', 'o-1', 'maybe', 'looked')", "unknown verdict 'maybe'"},
		{"OB005", "resolve('hotel', 'o-1', 'absent', ' ')", "needs a note"},
		{"OB005", "resolve('hotel', 'o-1', 'absent', 'looked', 'ref')", "only with the verdict confirmed"},
		{"OB005", "register_provider('Hotel')", "cannot name a provider"},
		{"OB005", "register_provider(repeat('p', 49))", "cannot name a provider"},
		{"OB005", "grant_access('public', 'viewer')", "no role 'public'"},
		{"OB005", "grant_access(current_user, 'admin')", "unknown level"},
		{"OB005", "prune(NULL)", "needs an age"},
		{"OB005", "prune('-1 day')", "needs an age"},
		{"OB006", "erase('hotel', 'o-1')", "still open"},
		{"OB007", "resolve('hotel', 'o-1', 'absent', 'looked')", "which is PENDING"},
	} {
		refusal := db.refuses(c.code, "SELECT outbox."+c.call)
		assert.Contains(t, refusal.Message, c.cause, c.call)
		assert.NotEmpty(t, refusal.Hint, c.call)
	}
	assert.Equal(t, []string{"o-1"}, db.keys())
}

func TestArgumentsAtTheirLimitsAreAccepted(t *testing.T) {
	t.Parallel()
	db := installed(t)
	// Four bytes each, and too varied to be compressed in an index.
	long := value[string](db, "SELECT string_agg(chr(131072 + i * 7919 % 40000), '') FROM generate_series(1, 255) i")
	db.run("SELECT outbox.register_provider(repeat('p', 48))")
	db.run(`SELECT outbox.enqueue(repeat('p', 48), $1, to_jsonb(repeat('p', 1048574)), subject => $1, ordering_key => $1,
		idempotency_key => repeat('i', 255), priority => 4)`, long)
	db.run("SELECT outbox.enqueue('hotel', 'deep', (repeat('[', 64) || '1' || repeat(']', 64))::jsonb)")
	db.run("SELECT outbox.enqueue('hotel', 'numbers', ('[' || repeat('0,1e300,', 2000) || '1]')::jsonb)")
	assert.Equal(t, []string{"deep", "numbers", long}, db.keys())
}

func TestMalformedTraceparentIsDroppedAndFailsNoOrder(t *testing.T) {
	t.Parallel()
	db := installed(t)
	const valid = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	db.run("SELECT outbox.enqueue('hotel', 'k' || t, '{}', traceparent => t) FROM unnest($1::text[]) t", []string{valid, valid + "\n", "", "x"})
	assert.Equal(t, []string{valid}, column[string](db, "SELECT traceparent FROM outbox.reservations WHERE traceparent IS NOT NULL"))
	assert.Len(t, db.keys(), 4)
}

func TestResolveAcceptsOnlyAVerdictThatIsSafeNow(t *testing.T) {
	t.Parallel()
	db := installed(t)
	const quiet, notQuiet = ", quiet_at = now()", ", quiet_at = now() + '1h'"
	const ok, early, unfit = "", "OB006", "OB007"
	for state, codes := range map[string][4]string{ // confirmed, absent, resend, resume
		"status = 'UNKNOWN'" + quiet:                                     {ok, ok, ok, unfit},
		"status = 'UNKNOWN', review_reason = 'unresolved'" + quiet:       {ok, ok, ok, ok},
		"status = 'UNKNOWN', review_reason = 'unresolved'" + notQuiet:    {ok, early, early, ok},
		"status = 'UNKNOWN', claim = 'create'" + quiet:                   {early, early, early, early},
		"status = 'UNKNOWN', claim = 'lookup'" + quiet:                   {ok, ok, ok, unfit},
		"status = 'UNKNOWN', cancel_requested = true" + quiet:            {ok, ok, unfit, unfit},
		"status = 'UNKNOWN', deadline = now()" + quiet:                   {ok, ok, unfit, unfit},
		"status = 'CANCELLING'" + notQuiet:                               {early, early, unfit, unfit},
		"status = 'CANCELLING', claim = 'cancel'" + quiet:                {early, early, early, early},
		"status = 'CONFIRMED', review_reason = 'cancel_refused'" + quiet: {ok, ok, unfit, ok},
		"status = 'CANCELLED', review_reason = 'unrecorded_booking'":     {ok, ok, unfit, unfit},
		"status = 'CONFIRMED', closed = true":                            {unfit, unfit, unfit, unfit},
	} {
		db.enqueue(state, "{}")
		db.set(state, state)
		const snapshot = "SELECT s::text FROM outbox.state s WHERE id = outbox.find('hotel', $1)"
		before := value[string](db, snapshot, state)
		for i, verdict := range []string{"confirmed", "absent", "resend", " Resume "} {
			if call := "SELECT outbox.resolve('hotel', $1, $2, 'looked') -- " + state; codes[i] == ok {
				db.run(call, state, verdict)
			} else {
				db.refuses(codes[i], call, state, verdict)
			}
		}
		assert.Equal(t, before, value[string](db, snapshot, state), "only the relay changes a status")
	}
}

func TestCancelShowsAtOnceWithWhoAskedAndWhy(t *testing.T) {
	t.Parallel()
	db := installed(t)
	db.enqueue("o-1", "{}")
	db.settle("o-1", "0")
	db.run("SET outbox.actor = 'support'")
	assert.Equal(t, "CONFIRMED", value[string](db, "SELECT outbox.cancel('hotel', 'o-1', 'changed plans')"))

	assert.True(t, value[bool](db, "SELECT cancel_requested AND request_waiting AND next_step LIKE '%will apply%' FROM outbox.reservations"))
	assert.Equal(t, "changed plans: support via "+db.Config().User,
		value[string](db, "SELECT detail || ': ' || actor FROM outbox.history WHERE operation = 'cancel_request'"))
}
