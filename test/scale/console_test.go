package scale

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/console"
)

func BenchmarkConsole(b *testing.B) {
	server, err := console.Listen("127.0.0.1:0", console.Config{DatabaseURL: databaseURL(b)})
	require.NoError(b, err)
	defer server.Close()
	middle, newest := strconv.Itoa(*total/2), strconv.Itoa(*total)

	for _, page := range []struct{ name, path, shows string }{
		{"overview", "/", "Oldest PENDING"},
		{"overview of a day", "/?range=day", "each half hour"},
		{"newest", "/reservations", "o-" + newest},
		{"oldest", "/reservations?order=oldest", "o-1"},
		{"a deep page", "/reservations?order=oldest&after=" + strconv.Itoa(*total/2-1), "o-" + middle},
		{"PENDING", "/reservations?status=PENDING&provider=hotel&order=oldest", "Next page"},
		{"UNKNOWN", "/reservations?status=UNKNOWN&provider=hotel", "Next page"},
		{"CONFIRMED", "/reservations?status=CONFIRMED&provider=hotel", "Next page"},
		{"REJECTED", "/reservations?status=REJECTED&provider=hotel", "Next page"},
		{"owed", "/reservations?only=owed&provider=hotel", "Next page"},
		{"a status that none has", "/reservations?status=CANCELLING", "Reservations"},
		{"a rare provider", "/reservations?provider=rare", "Reservations"},
		{"an age that few have", "/reservations?older_than=700h", "Reservations"},
		{"review", "/review", "Next page"},
		{"search by key", "/search?q=o-" + middle, "Timeline"},
		{"search by subject", "/search?q=order-" + middle, "Timeline"},
		{"search by provider's id", "/search?q=ref-2", "Timeline"},
		{"search in vain", "/search?q=nothing", "Nothing matches"},
		{"reservation", "/reservation?key=o-" + newest, "Timeline"},
		{"preview of a cancel", "/bulk?action=cancel&scope=all&status=PENDING", "Cancel 2,000"},
		{"preview of a verdict", "/bulk?action=resend&scope=all&only=review", "Give a verdict on"},
		{"a job in River UI", "/river/api/jobs/" + newest, "first_"},
	} {
		measure(b, page.name, func(b *testing.B) { require.Contains(b, request(b, http.MethodGet, server.URL+page.path), page.shows) })
	}

	pending := regexp.MustCompile(`o-\d+`).FindString(request(b, http.MethodGet, server.URL+"/reservations?status=PENDING&order=oldest"))
	page := request(b, http.MethodGet, server.URL+"/reservation?key="+pending)
	form := regexp.MustCompile(`(?s)method="post" action="(.*?)".*?name="seen" value="(.*?)"`).FindStringSubmatch(page)
	require.NotNil(b, form)
	cancel := server.URL + html.UnescapeString(form[1]) + "&" + url.Values{"action": {"cancel"}, "seen": {form[2]}}.Encode()
	measure(b, "cancel", func(b *testing.B) { require.Contains(b, request(b, http.MethodPost, cancel), "Cancel requested") })
}

func request(b *testing.B, method, address string) string {
	b.Helper()
	request, err := http.NewRequestWithContext(b.Context(), method, address, nil)
	require.NoError(b, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	require.Equal(b, http.StatusOK, response.StatusCode)
	return string(body)
}
