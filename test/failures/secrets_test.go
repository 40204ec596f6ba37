package failures

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// canary starts and ends each secret, so that it shows in one that is cut short or encoded.
const canary = "kanar1e"

func secret(name string) string { return canary + "+/" + name + "&=" + canary }

// mishaps name the keys, and say how the provider answers each. Every answer repeats the request.
var mishaps = []string{"booked", "refused", "failed", "unauthorized", "redirected", "garbled", "not-json", "as-ref", "long"}

// echo returns a request's credentials as a careless server would quote them.
func echo(r *http.Request) string {
	_ = r.ParseForm()
	_, password, _ := r.BasicAuth()
	return strings.Join([]string{r.Header.Get("Authorization"), password, r.Header.Get("X-Account"), r.URL.RawQuery, r.Form.Get("api_key")}, " ")
}

func echoingProvider(w http.ResponseWriter, r *http.Request) {
	said := echo(r)
	quote := func(status int, id, note string) {
		body, _ := json.Marshal(map[string]string{"id": id, "note": note, "error": note, "error_description": note, "message": note})
		answer(w, status, string(body))
	}
	switch r.URL.Path[1:] {
	case "token":
		answer(w, http.StatusOK, `{"access_token": "`+secret("access")+`", "token_type": "bearer"}`)
	case "booked":
		quote(http.StatusCreated, "r-1", said)
	case "refused":
		quote(http.StatusUnprocessableEntity, "", said)
	case "unauthorized":
		quote(http.StatusUnauthorized, "", said)
	case "as-ref":
		quote(http.StatusCreated, said, "")
	case "long": // wherever a limit cuts it, it is likely to cut a secret
		quote(http.StatusUnprocessableEntity, "", strings.Repeat(said, 100))
	case "redirected":
		w.Header().Set("Location", "/login?"+url.Values{"from": {said}}.Encode())
		w.WriteHeader(http.StatusFound)
	case "not-json":
		answer(w, http.StatusCreated, "<p>"+said)
	case "garbled":
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 201 Created\r\n%s\r\n\r\n", said)
		_ = conn.Close()
	default:
		quote(http.StatusInternalServerError, "", said)
	}
}

func addEchoingProviders(t *testing.T, w *relaytest.World) (names []string) {
	address := serve(t, echoingProvider)
	oauth2 := func(path string) string {
		return "auth: {oauth2: {token_url: '" + address + path + "', client_id: relay, client_secret: '${env.CLIENT}'}}"
	}
	for _, name := range []string{"BEARER", "BASIC", "CLIENT", "HEADER", "QUERY"} {
		w.Env = append(w.Env, name+"="+secret(name))
	}
	for name, auth := range map[string]string{
		"bearer": "auth: {bearer: '${env.BEARER}'}",
		"basic":  "auth: {basic: {username: relay, password: '${env.BASIC}'}}",
		"header": "headers: {X-Account: '${env.HEADER}'}",
		"query":  "auth: {query: {api_key: '${env.QUERY}'}}",
		"oauth2": oauth2("/token"), "oauth2-refused": oauth2("/unauthorized"), "oauth2-garbled": oauth2("/garbled"),
	} {
		p := w.AddProvider(simulator.Config{}, simulator.Block{Name: name})
		p.Entry = strings.Replace(entry(address, auth+`
breaker: {failures: 1000}
create:
  path: /${key}
  ref: body.id
  result: {note: body.note}
  rules:
    - {when: status == 201, then: confirmed}
    - {when: status == 422, then: rejected, reason: body.note}
    - {when: status == 500, then: unknown, reason: body.note}`), "initial: 20ms, max: 300ms", "initial: 1m", 1)
		for _, key := range mishaps {
			p.Order(key)
		}
		names = append(names, name)
	}
	return names
}

func TestNoSecretLeaks(t *testing.T) {
	t.Parallel()
	w := relaytest.New(t)
	providers := addEchoingProviders(t, w)
	w.Exec("ALTER ROLE " + w.RelayRole + " PASSWORD '" + secret("database") + "'")
	database, err := url.Parse(w.RelayURL)
	require.NoError(t, err)
	database.User = url.UserPassword(w.RelayRole, secret("database"))
	w.RelayURL = database.String()

	var mu sync.Mutex
	places := map[string]string{}
	keep := func(place, text string) {
		mu.Lock()
		defer mu.Unlock()
		places[place] += text + "\n"
	}
	w.Env = append(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+serve(t, func(_ http.ResponseWriter, r *http.Request) {
		spans, _ := io.ReadAll(r.Body)
		keep("traces", string(spans))
	}))

	process := w.StartProcess("--log-level=debug")
	w.AwaitSQL("SELECT count(DISTINCT reservation_id) = $1 FROM outbox.event WHERE operation = 'create'", len(providers)*len(mishaps))
	// The log of a relay that has lost its database counts too.
	w.Exec("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = $1 AND application_name LIKE '%' || $2", w.RelayRole, process.ID)

	keep("metrics", fetch(t, loggedURL(t, process, "metrics_url")+"/metrics"))
	pages := []string{"/", "/reservations", "/review", "/river/api/jobs?state=completed&limit=1000"}
	for _, name := range providers {
		for _, key := range mishaps {
			pages = append(pages, "/reservation?provider="+name+"&key="+key)
		}
	}
	for _, page := range pages {
		keep("console", fetch(t, loggedURL(t, process, "url")+page))
	}
	for _, args := range [][]string{
		{"check"},
		{"status"},
		{"list"},
		{"list", "--json"},
		{"show", "--provider=bearer", "refused"},
		{"run", "--help"},
		{"probe", "oauth2-refused", "--payload={}", "--wait=1ms", "--make-real-bookings"},
		{"probe", "query", "--payload={}", "--wait=1ms", "--make-real-bookings"},
		{"run", "--database-url", strings.Replace(w.RelayURL, database.Path, "/no_such_database", 1)},
		{"run", "--database-url", "postgres://relay:" + secret("unescaped") + "%@127.0.0.1:port"},
	} {
		output, _ := w.Command(args...).CombinedOutput() // some are meant to fail
		require.NotRegexp(t, "unknown flag|unexpected argument", string(output))
		keep("commands", string(output))
	}
	process.Signal(syscall.SIGTERM)
	process.Wait()
	keep("log", process.Log())
	keep("database", relaytest.Value[string](w, `
		SELECT string_agg(query_to_xml(format('TABLE %I.%I', schemaname, tablename), false, false, '')::text, '')
		FROM pg_tables WHERE schemaname IN ('outbox', 'public')`))

	// Each place must show a sign of the calls, or finding nothing there would prove nothing.
	for place, sign := range map[string]string{
		"database": "[secret]", "console": "[secret]", "commands": "[secret]", "log": "[secret]",
		"metrics": `provider="oauth2-refused"`, "traces": "create bearer",
	} {
		assert.Contains(t, places[place], sign, place)
		for line := range strings.Lines(places[place]) {
			assert.NotContains(t, line, canary, place)
			assert.NotContains(t, line, base64.StdEncoding.EncodeToString([]byte("relay:" + canary))[:16], place)
		}
	}
}
