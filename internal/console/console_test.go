package console

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/crypto/bcrypt"

	"github.com/outbox-relay/outbox-relay/internal/console/access"
	"github.com/outbox-relay/outbox-relay/internal/ops/opstest"
	"github.com/outbox-relay/outbox-relay/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// fixture is a console on a seeded database that no relay works, with the users "viewer" and "oncall".
type fixture struct {
	*Server
	t     *testing.T
	owner *pgxpool.Pool
	logs  *observer.ObservedLogs
}

func newFixture(t *testing.T, open int) fixture {
	t.Helper()
	t.Parallel()
	database := pgtest.NewDatabase(t)
	f := fixture{t: t, owner: pgtest.NewPool(t, database)}
	require.NoError(t, opstest.Seed(t.Context(), f.owner, 2*open, open))
	role, roleURL := pgtest.NewRole(t, database)
	f.value("SELECT outbox.grant_access($1, 'relay')::text", role)

	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	require.NoError(t, err)
	users := filepath.Join(t.TempDir(), "htpasswd")
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "viewer:%s\noncall:%[1]s\n", hash), 0o600))
	core, logs := observer.New(zap.InfoLevel)
	f.logs = logs
	f.Server, err = Listen("127.0.0.1:0", Config{
		DatabaseURL: roleURL, Logger: zap.New(core), Access: access.Config{Htpasswd: users, Operators: []string{"oncall"}},
	})
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f fixture) value(sql string, args ...any) (value string) {
	f.t.Helper()
	require.NoError(f.t, f.owner.QueryRow(f.t.Context(), sql, args...).Scan(&value))
	return value
}

// send makes a request as a user, with headers given as names and values in turn.
func (f fixture) send(user, method, path, body string, headers ...string) (status int, page string) {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.URL+path, strings.NewReader(body))
	require.NoError(f.t, err)
	request.SetBasicAuth(user, "secret")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	assert.Contains(f.t, response.Header.Get("Content-Security-Policy"), "script-src 'self';")
	text, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return response.StatusCode, string(text)
}

// form returns the address and the state that the last form on a page would send.
func (f fixture) form(path string) (action, seen string) {
	f.t.Helper()
	_, page := f.send("oncall", http.MethodGet, path, "")
	forms := regexp.MustCompile(`(?s)method="post" action="(.*?)".*?name="seen" value="(.*?)"`).FindAllStringSubmatch(page, -1)
	require.NotEmpty(f.t, forms, page)
	return html.UnescapeString(forms[len(forms)-1][1]), "seen=" + url.QueryEscape(forms[len(forms)-1][2])
}

func TestAnyAddressButLoopbackNeedsASignIn(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, err := Listen(address, Config{})
		assert.ErrorContains(t, err, "needs a sign-in", address)
	}
}

func TestOnlyAnOperatorOnThisSiteCanChangeAnything(t *testing.T) {
	f := newFixture(t, 100)
	f.value("INSERT INTO outbox.river_queue (name, updated_at) VALUES ('first_hotel', now()) RETURNING name")
	state := func() string {
		return f.value(`SELECT concat((SELECT json_agg(j ORDER BY id) FROM outbox.river_job j), (SELECT json_agg(q) FROM outbox.river_queue q),
			(SELECT json_agg(r) FROM outbox.request r), (SELECT json_agg(e) FROM outbox.provider_event e))`)
	}
	job := `{"ids": ["` + f.value("SELECT max(id)::text FROM outbox.river_job") + `"]}`
	single, seen := f.form("/reservation?key=o-200")
	bulk, all := f.form("/bulk?action=cancel&scope=all&status=UNKNOWN")

	for _, c := range []struct{ method, path, body string }{
		{"POST", "/pause?provider=hotel", ""},
		{"POST", "/pause?provider=hotel&resume", ""},
		{"POST", single, seen + "&action=cancel"},
		{"POST", bulk, all + "&action=absent&note=checked"},
		{"POST", "/river/api/jobs/cancel", job},
		{"POST", "/river/api/jobs/retry", job},
		{"POST", "/river/api/jobs/delete", job},
		{"PUT", "/river/api/queues/first_hotel/pause", ""},
		{"PUT", "/river/api/queues/first_hotel/resume", ""},
		{"PATCH", "/river/api/queues/first_hotel", `{"concurrency": {"local_limit": 1}}`},
	} {
		before := state()
		for _, refused := range []struct{ user, header, value, why string }{
			{"viewer", "Sec-Fetch-Site", "same-origin", "only operators"},
			{"oncall", "Sec-Fetch-Site", "cross-site", "another site"},
			{"oncall", "Sec-Fetch-Site", "same-site", "another site"},
			{"oncall", "Origin", "http://other.example", "another site"},
		} {
			status, page := f.send(refused.user, c.method, c.path, c.body, refused.header, refused.value)
			assert.Equal(t, http.StatusForbidden, status, c.path)
			assert.Contains(t, page, refused.why)
		}
		f.send("oncall", http.MethodGet, c.path, c.body)
		require.Equal(t, before, state(), c.path)

		status, page := f.send("oncall", c.method, c.path, c.body, "Sec-Fetch-Site", "same-origin")
		require.Equal(t, http.StatusOK, status, "%s: %s", c.path, page)
		require.NotEqual(t, before, state(), c.path)
	}

	assert.Equal(t, "oncall via", f.value(`SELECT string_agg(DISTINCT left(actor, 10), ',')
		FROM (SELECT actor FROM outbox.request UNION SELECT actor FROM outbox.provider_history) a`))
	assert.Equal(t, 6, f.logs.FilterMessage("action in River UI").FilterField(zap.String("actor", "oncall")).Len())
}

func TestAViewerSeesEveryPageAndIsOfferedNoAction(t *testing.T) {
	f := newFixture(t, 200)
	key := f.value("SELECT min(key) FROM outbox.reservations WHERE review_reason IS NOT NULL")
	for _, path := range []string{
		"/", "/?range=day", "/reservations", "/review", "/search?q=+" + key + "+", "/bulk?action=cancel&scope=all",
		"/river/", "/river/api/states", "/river/api/queues", "/river/api/version", "/river/api/autocomplete?facet=job_kind",
	} {
		status, page := f.send("viewer", http.MethodGet, path, "")
		assert.Equal(t, http.StatusOK, status, path)
		assert.NotContains(t, page, `method="post"`, path)
		status, _ = f.send("stranger", http.MethodGet, path, "")
		assert.Equal(t, http.StatusUnauthorized, status, path)
	}
}

func TestAnIdleConsoleHoldsNoConnection(t *testing.T) {
	f := newFixture(t, 100)
	assert.Zero(t, f.pool.Stat().NewConnsCount())
	f.send("viewer", http.MethodGet, "/", "")
	assert.Positive(t, f.pool.Stat().NewConnsCount())
}

func TestAVerdictOnStaleFactsIsRefusedAndKeepsItsNote(t *testing.T) {
	f := newFixture(t, 200)
	key := f.value("SELECT min(key) FROM outbox.reservations WHERE review_reason IS NOT NULL")
	action, seen := f.form("/reservation?key=" + key)
	f.value("UPDATE outbox.state SET attempts = attempts + 1 WHERE review_reason IS NOT NULL RETURNING ''")

	status, page := f.send("oncall", http.MethodPost, action, seen+"&action=resend&note=a+long+story")
	assert.Equal(t, http.StatusConflict, status)
	assert.Contains(t, page, "has changed since it was shown")
	assert.Contains(t, page, ">a long story</textarea>")
	assert.Equal(t, "0", f.value("SELECT count(*)::text FROM outbox.request"))
}

func TestABulkActionTakesWhatWasPreviewedAndLeadsOnToTheRest(t *testing.T) {
	f := newFixture(t, 2500)
	action, seen := f.form("/bulk?action=cancel&scope=all&only=open")
	f.value("UPDATE outbox.state SET version = version + 1 WHERE id = 1 RETURNING ''")

	_, page := f.send("oncall", http.MethodPost, action, seen+"&action=cancel&note=closing")
	assert.Contains(t, page, "1,999 of 2,000 recorded")
	assert.Contains(t, page, "o-1&#34; has changed")
	assert.Equal(t, 20, strings.Count(page, "<progress"))

	next := regexp.MustCompile(`href="(.*?)">Preview the next`).FindStringSubmatch(page)
	require.NotNil(t, next)
	action, seen = f.form(html.UnescapeString(next[1]))
	_, page = f.send("oncall", http.MethodPost, action, seen+"&action=cancel&note=closing")
	assert.Contains(t, page, "500 of 500 recorded")
	assert.Equal(t, "2499 2499", f.value("SELECT count(*) || ' ' || count(DISTINCT reservation_id) FROM outbox.request"))
}

func TestBadInputGetsAPageThatNamesTheCause(t *testing.T) {
	f := newFixture(t, 100)
	for _, c := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"GET", "/nowhere", "", 404, "no such page"},
		{"GET", "/reservation?key=nothing", "", 404, "No reservation has the key"},
		{"GET", "/reservations?provider=hotle", "", 404, "Unknown provider"},
		{"GET", "/reservations?older_than=soon", "", 400, "not an age"},
		{"GET", "/reservations?only=stuck", "", 400, "Unknown filter"},
		{"GET", "/reservations?status=%zz", "", 400, "could not be read"},
		{"GET", "/search?q=%00", "", 400, "NUL"},
		{"GET", "/search?q=%ff", "", 400, "UTF-8"},
		{"GET", "/bulk?action=cancel", "", 400, "No reservation is ticked"},
		{"POST", "/reservation?provider=hotel&key=o-1", "seen=1.1.0", 400, "No action was chosen"},
		{"POST", "/reservation?provider=hotel&key=o-1", "action=cancel&seen=1.0.0", 400, "damaged"},
		{"POST", "/bulk", "action=cancel", 400, "takes 1 to 2000"},
		{"POST", "/pause?provider=hotel", "note=" + strings.Repeat("x", 2001), 400, "limit is 2000"},
	} {
		status, page := f.send("oncall", c.method, c.path, c.body)
		assert.Equal(t, c.status, status, c.path)
		assert.Contains(t, page, c.cause, c.path)
	}
}
