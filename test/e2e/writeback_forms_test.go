package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	sim "github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
)

func TestTheShortFormFitsTheServicesColumns(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Exec(`CREATE TYPE state AS ENUM ('PENDING', 'UNKNOWN', 'CONFIRMED', 'CANCELLING', 'REJECTED', 'CANCELLED');
		CREATE TYPE stage AS ENUM ('open', 'it''s booked', 'failed');
		CREATE SCHEMA "Sales";
		CREATE TABLE numbered (id bigint PRIMARY KEY, status state, ref varchar(40));
		CREATE TABLE "Sales"."Order" ("orderId" uuid PRIMARY KEY, "order" stage);
		CREATE TABLE padded (id char(8) PRIMARY KEY, status smallint);
		INSERT INTO numbered VALUES (9007199254740993), (2);
		INSERT INTO "Sales"."Order" VALUES ('0b9f3c1e-7a52-4d0c-9c55-3f1d2a6b8e47');
		INSERT INTO padded VALUES ('o'), ('o-1')`)
	s.GrantRelay(`USAGE ON SCHEMA "Sales"`)
	s.GrantRelay(`SELECT, UPDATE ON numbered, padded, "Sales"."Order"`)
	numbered := s.provider(sim.Config{}, sim.Block{Name: "numbered", Extra: "write_back: {table: numbered, id: id, status: status, ref: ref}"})
	s.provider(sim.Config{}, sim.Block{Name: "mapped", Extra: `write_back:
  table: '"Sales"."Order"'
  id: orderId
  status: order
  map: {PENDING: open, UNKNOWN: open, CONFIRMED: it's booked, CANCELLING: open, REJECTED: failed, CANCELLED: failed}`})
	s.provider(sim.Config{}, sim.Block{Name: "padded", Extra: `write_back: {table: padded, id: id, status: status,
  map: {PENDING: "0", UNKNOWN: "1", CONFIRMED: "2", CANCELLING: "3", REJECTED: "4", CANCELLED: "5"}}`})
	s.Exec(`SELECT outbox.enqueue('numbered', '9007199254740993', '{}'), outbox.enqueue('numbered', 'not a number', '{}'),
		outbox.enqueue('numbered', '2', '{"simulate": {"create": ["sold_out"]}}'),
		outbox.enqueue('mapped', '0B9F3C1E-7A52-4D0C-9C55-3F1D2A6B8E47', '{}'), outbox.enqueue('padded', 'o-1', '{}')`)
	require.Empty(t, s.StartRelay().Warnings())

	s.AwaitSQL("SELECT array_agg(key) = '{not a number}' AND min(write_back_error) ~ 'bigint' FROM outbox.reservations WHERE open")
	rows := func(table string) []string {
		return relaytest.Value[[]string](s.World, "SELECT array_agg(t::text ORDER BY t) FROM "+table+" t")
	}
	require.Equal(t, []string{"(2,REJECTED,)", "(9007199254740993,CONFIRMED," + numbered.Held("9007199254740993")[0].Ref + ")"}, rows("numbered"))
	require.Equal(t, []string{`(0b9f3c1e-7a52-4d0c-9c55-3f1d2a6b8e47,"it's booked")`}, rows(`"Sales"."Order"`))
	require.Equal(t, []string{`("o       ",)`, `("o-1     ",2)`}, rows("padded"))
}

func TestTheShortFormFollowsASubjectsNewestKey(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hotel := s.hotel()
	s.StartRelay()
	hotel.Place(outbox.Request{Key: "first", Subject: "o-1"}, sim.SoldOut)
	s.AwaitSettled()
	require.Equal(t, "REJECTED", s.order("o-1"))
	hotel.Place(outbox.Request{Key: "second", Subject: "o-1"})
	s.AwaitSettled()
	require.Equal(t, "CONFIRMED", s.order("o-1"))

	hotel.Place(outbox.Request{Key: "third", Subject: "o-1"})
	s.AwaitSettled()
	hotel.Cancel("second")
	s.AwaitSettled()
	require.Equal(t, outbox.Cancelled, hotel.Get("second").Status)
	require.Equal(t, "CONFIRMED", s.order("o-1"))
	s.RequireOrdersAgree()
}

func TestTheLongFormTakesSQLAsPeopleWriteIt(t *testing.T) {
	t.Parallel()
	const (
		update  = "UPDATE orders o SET status = c.status, ref = c.provider_ref FROM changes c WHERE o.id = c.subject"
		fromCTE = "UPDATE orders o SET status = c.status, ref = c.provider_ref FROM mine c WHERE o.id = c.subject"
		audit   = "INSERT INTO audit SELECT key, 'a; returning key) -- it''s' FROM changes"
	)
	forms := map[string]struct {
		statements    []string
		owes, audited bool // owes: a change that matches no row stays owed
	}{
		"plain":          {statements: []string{update}},
		"semicolons":     {statements: []string{update + " RETURNING c.key ;;\r\n"}, owes: true},
		"last-comment":   {statements: []string{update + " RETURNING c.key -- so that it's owed"}, owes: true},
		"after-the-end":  {statements: []string{update + " RETURNING c.key; -- it's owed\n/* and /* so */ on; */"}, owes: true},
		"only-a-comment": {statements: []string{update + " -- RETURNING c.key"}},
		"other-columns":  {statements: []string{update + " RETURNING o.id"}},
		"with":           {statements: []string{"-- first\n/* second */ with mine AS (TABLE changes) " + fromCTE}},
		"with-quoted":    {statements: []string{`WITH"mine"AS(TABLE changes)` + fromCTE + " RETURNING c.key"}, owes: true},
		"with-recursive": {statements: []string{"WITH RECURSIVE mine AS (TABLE changes) " + fromCTE + " RETURNING c.key"}, owes: true},
		"with-insert":    {statements: []string{"WITH noted AS (" + audit + ") " + update + " RETURNING c.key"}, owes: true, audited: true},
		"with-update":    {statements: []string{"WITH done (key) AS (" + update + " RETURNING c.key) SELECT key FROM done"}, owes: true},
		"list":           {statements: []string{audit + ";", update + " RETURNING c.key"}, owes: true, audited: true},
		"script":         {statements: []string{audit + ";\n" + update + " AND $x$;$x$ <> E'\\';' RETURNING c.key;\n"}, owes: true, audited: true},
	}
	s := newShop(t)
	s.Exec("CREATE TABLE audit (key text, note text)")
	s.GrantRelay("INSERT ON audit")
	for name := range forms {
		s.provider(sim.Config{}, sim.Block{Name: name}).Order(name)
		s.Exec("SELECT outbox.enqueue($1, $1 || ' without an order', '{}')", name)
	}
	replica := s.StartRelay(func(o *relay.Options) {
		for i, route := range o.Routes {
			o.Routes[i].WriteBack = relay.WriteBack{Statements: forms[route.Name].statements}
		}
		o.WriteBackTimeout = time.Minute
	})
	require.Empty(t, replica.Warnings())
	s.AwaitSQL("SELECT bool_and(status = 'CONFIRMED') FROM outbox.reservations")

	for name, form := range forms {
		assert.Equal(t, "CONFIRMED", s.order(name), name)
		assert.Equal(t, form.owes, relaytest.Value[bool](s.World,
			"SELECT write_back_owed FROM outbox.reservations WHERE key = $1 || ' without an order'", name), name)
		assert.Equal(t, form.audited, s.Count("SELECT count(*) FROM audit WHERE key = $1 AND note = 'a; returning key) -- it''s'", name) == 1, name)
	}
}

func TestChangesHasEveryColumnOfTheViewInItsOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Exec("CREATE TABLE seen (LIKE outbox.reservations); ALTER TABLE orders ADD whole jsonb, ADD notes text")
	s.GrantRelay("INSERT ON seen")
	s.provider(sim.Config{}, sim.Block{})
	s.Exec(`INSERT INTO orders VALUES ('o-1'), ('o-2');
	        SELECT outbox.enqueue('hotel', id, jsonb_build_object('notes', repeat(id, 50000))) FROM orders`)
	s.StartRelay(func(o *relay.Options) {
		o.Routes[0].WriteBack = relay.WriteBack{Statements: []string{
			"INSERT INTO seen TABLE changes", "UPDATE orders o SET whole = to_jsonb(c) FROM changes c WHERE o.id = c.subject",
			"UPDATE orders o SET notes = c.PAYLOAD ->> 'notes' FROM changes c WHERE o.id = c.subject",
		}}
	})
	s.AwaitSettled()
	require.Equal(t, 2, s.Count("SELECT count(*) FROM orders WHERE notes = repeat(id, 50000)"))
	require.Equal(t, 2, s.Count("SELECT count(*) FROM outbox.reservations r JOIN seen USING (id) WHERE to_jsonb(seen) = to_jsonb(r)"))
	require.Equal(t, 2, s.Count("SELECT count(*) FROM outbox.reservations r JOIN orders o ON o.id = r.key WHERE o.whole = to_jsonb(r)"))
}

func TestAWriteBackThatWouldReadAWholeTableIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Exec("CREATE TABLE bare (id text, status text); CREATE TABLE numbered (id bigint PRIMARY KEY, status text)")
	s.GrantRelay("SELECT, UPDATE ON bare, numbered")
	hotel := s.hotel()
	for writeBack, table := range map[string]string{
		"{table: bare, id: id, status: status}":                                              "bare",
		"UPDATE bare o SET status = c.status FROM changes c WHERE o.id = c.subject":          "bare",
		"UPDATE numbered SET status = c.status FROM changes c WHERE numbered.id::text = key": "numbered",
		"UPDATE numbered o SET status = c.status FROM changes c WHERE o.id = c.key::bigint":  "",
	} {
		hotel.Settings.Extra = "write_back: " + writeBack
		replica, err := relay.New(t.Context(), s.Options())
		require.NoError(t, err)
		replica.Close()
		if table == "" {
			assert.Empty(t, replica.Warnings())
		} else if assert.Len(t, replica.Warnings(), 1, writeBack) {
			assert.Regexp(t, `^relay.yaml:\d+.*reads all of table `+table, replica.Warnings()[0])
		}
	}
}

func TestAWrongFileIsRefusedAtStartWithLineAndCause(t *testing.T) {
	t.Parallel()
	const file = `providers:
  hotel:
    preset: idempotency-key
    base_url: %s
    idempotency: {window: 24h}
    create: {path: /reservations, ref: body.id}
    %s
`
	s := newShop(t)
	hotel := s.hotel()
	hotel.Order("o-1")
	s.Exec("CREATE TYPE stage AS ENUM ('PENDING'); CREATE TABLE staged (id text, status stage); CREATE TABLE secret (id text, status text)")
	for line, cause := range map[string]string{
		`concurency: 4`: "concurency",
		`lookup: {path: /x, ref: body.id, rules: [{when: "status ==", then: absent}]}`: "(?i)syntax",
		`auth: {bearer: "${env.NOT_SET}"}`:                                             "NOT_SET",
		`write_back: UPDATE orders SET colour = c.status FROM changes c`:               `"colour".*does not exist`,
		`write_back: UPDTAE orders SET status = ''`:                                    "syntax error",
		`write_back: "-- to do"`:                                                       "no statement",
		`write_back: {table: odrers, id: id, status: status}`:                          `"odrers" does not exist`,
		`write_back: {table: orders, id: id, status: state}`:                           "no column state",
		`write_back: {table: staged, id: id, status: status}`:                          "stage has no value.*'CONFIRMED'",
		`write_back: {table: secret, id: id, status: status}`:                          "permission denied for table secret",
	} {
		run := s.Command("run")
		require.NoError(t, os.WriteFile(filepath.Join(run.Dir, "relay.yaml"), fmt.Appendf(nil, file, hotel.URL, line), 0o600))
		giveUp := time.AfterFunc(relaytest.Patience, func() { _ = run.Process.Kill() })
		output, err := run.CombinedOutput()
		giveUp.Stop()
		assert.Error(t, err, line)
		assert.Regexp(t, `relay\.yaml:7\b(?s:.*)`+cause, string(output))
	}
	require.Zero(t, hotel.Stats().Calls)
}
