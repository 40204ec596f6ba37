package failures

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

const confirmsOn201 = "ref: body.id, rules: [{when: status == 201, then: confirmed}]"

// entry describes a provider that replays, given its operations.
func entry(baseURL, operations string) string {
	return "base_url: " + baseURL + `
idempotency: {mode: replay, window: 24h}
retry: {initial: 20ms, max: 300ms}
write_back: {table: orders, id: id, status: status, ref: ref}
` + operations
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answer(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// loggedURL returns an address that a process has said it serves.
func loggedURL(t *testing.T, process *relaytest.Process, field string) string {
	t.Helper()
	match := regexp.MustCompile(`"` + field + `":"(http://[^/"]+)`).FindStringSubmatch(process.Log())
	require.NotNil(t, match, "the log has no %s", field)
	return match[1]
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", url, body)
	return string(body)
}
