package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/relay/config"
)

func TestWrongFileIsRefusedWithLineAndCause(t *testing.T) {
	t.Parallel()
	full := readFile(t, "testdata/full.yaml")
	const extra = "concurrency: 200" // on line 10
	for _, c := range []struct {
		right, wrong string
		line         int
		cause        string
	}{
		{"providers:", "provider:", 1, `unknown field "provider"`},
		{"  hotel:", "  Hotel:", 2, "is not a provider name"},
		{"https://api", "http://api", 3, "allow_http"},
		{"https://api", "api", 3, "a URL is required"},
		{"https://api", "https://me:" + token + "@api", 3, "use auth.basic"},
		{"HOTEL_KEY", "NOT_SET", 4, "NOT_SET is not set"},
		{"env.HOTEL_KEY", "env[key]", 4, "env takes a fixed name"},
		{"env.HOTEL_KEY", "file('missing')", 4, "no such file"},
		{`"${env.HOTEL_KEY}"`, "${env.HOTEL_KEY}", 4, "put quotes around"},
		{`"${env.HOTEL_KEY}"`, "", 4, "has no value"},
		{`"${env.HOTEL_KEY}"`, `"` + token + `", Host: x`, 4, "is set by the HTTP client"},
		{"X-Api-Key", "Idempotency-Key", 14, "own lasting key"},
		{"mode: replay", "", 5, "mode is required"},
		{"mode: replay", "mode: yes", 6, "is not replay, reject or none"},
		{"window: 24h", "", 5, "window is required"},
		{"window: 24h", "window: 24", 7, "write it like"},
		{"max_lag: 2m", "max_lag: 0s", 8, "write it like"},
		{extra, "concurency: 200", 10, `unknown field "concurency"`},
		{extra, "concurrency: 0", 10, "above zero"},
		{extra, "concurrency: 5001", 10, "at most 5000"},
		{extra, "max_lag: 1m", 10, "already defined"},
		{extra, "preset: paypal", 10, "use one of idempotency-key, octo, stripe"},
		{extra, "allow_http: maybe", 10, "true or false"},
		{extra, "on_deadline: drop", 10, "is not keep or cancel"},
		{extra, "auth: {bearer: }", 10, "has no value"},
		{extra, "auth: " + token, 10, "mapping"},
		{extra, "auth: {bearer: a, basic: {username: b}}", 10, "only one of"},
		{extra, "auth: {bearer: '$" + "{" + token + "}'}", 10, "bad expression"},
		{extra, "auth: {oauth2: {token_url: 'http://auth.example', client_id: a}}", 10, "allow_http"},
		{extra, "tls: {cert_file: a.pem}", 10, "go together"},
		{extra, "proxy: " + token, 10, "expected a URL"},
		{"    " + extra, "\t" + extra, 10, "tab"},
		{"base_url: ", "base_url:\u00a0", 3, "line 3 has a no-break space"},
		{"25/s", "25", 11, "is not a rate"},
		{"initial: 1s", "initial: 1h", 13, "longer than retry.max"},
		{"method: POST", "method: SEND", 15, "is not GET"},
		{"path: /reservations ", "path: reservations ", 16, "starts with /"},
		{"path: /reservations ", "path: /reservations?a=b ", 16, "under query"},
		{"path: /reservations ", "path: /reservations/{id} ", 16, "${ref}"},
		{"path: /reservations ", "path: /r/${ref} ", 16, "not known yet"},
		{"path: /reservations ", "path: /r/${now} ", 16, "must stay the same"},
		{"ref: body.id", "ref: ${body.id}", 18, "without ${"},
		{"ref: body.id", "", 14, "ref is required, because the cancel uses it"},
		{"status == 201", "status = 201", 21, "bad expression"},
		{"status == 201", "stauts == 201", 21, "stauts"},
		{"status == 201", `status == "201"`, 21, "bad expression"},
		{"status == 201", "201", 21, "true or false"},
		{"then: in_progress", "then: absent", 22, "is not an outcome of a create"},
		{"then: in_progress", "then: next", 22, "no next request"},
		{"then: in_progress", "then: confirmed, replayed: true", 22, "only for a create's rejected"},
		{"write_back: |", "write_back: {table: orders}\n    x: |", 40, "needs table, id and status"},
	} {
		require.Contains(t, full, c.right)
		wrong := strings.Replace(full, c.right, c.wrong, 1)
		wrong, _, _ = strings.Cut(wrong, "    x: |")
		_, err := config.Parse("relay.yaml", []byte(wrong))
		if assert.ErrorContains(t, err, c.cause, c.wrong) {
			assert.Regexp(t, fmt.Sprintf(`^relay.yaml:%d: `, c.line), err.Error())
			assert.NotContains(t, err.Error(), token)
		}
	}
}

func TestFileThatIsEmptyOrPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	laughs := "x-0: &a0 [x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for file, cause := range map[string]string{
		"":                           "there are no providers",
		"providers:":                 "there are no providers",
		"providers: {hotel: }":       "has no settings",
		"providers: \xe9":            "save it as UTF-8",
		"a: 1\n---\nb: 2":            "a second document",
		strings.Repeat("#", 1<<20+1): "larger than 1 MiB",
		strings.Repeat("[", 10_000):  "nested more than 64 deep",
		strings.Repeat("- ", 10_000): "nested more than 64 deep",
		laughs:                       "more than 200000 values",
	} {
		_, err := config.Parse("relay.yaml", []byte(file))
		assert.ErrorContains(t, err, cause)
	}
	_, err := config.Load(filepath.Join(t.TempDir(), "relay.yaml"))
	assert.ErrorContains(t, err, "outbox-relay init")
}

func FuzzAnyFileLoadsOrIsRefusedWithItsLine(f *testing.F) {
	for _, path := range []string{"testdata/full.yaml", "testdata/short.yaml", "starters/stripe.yaml"} {
		f.Add(readFile(f, path))
	}
	f.Add(`providers: {a: &a {preset: octo, base_url: "https://a", create: {json: {b: [1, {c: "${key}"}]}}, write_back: [a, b]}, b: {<<: *a, lookup: ~}}`)
	f.Fuzz(func(t *testing.T, file string) {
		if strings.Contains(file, "file") {
			return // It could name any file of this machine.
		}
		if _, err := config.Parse("relay.yaml", []byte(file)); err != nil {
			assert.Regexp(t, `^relay.yaml:\d+: .`, err.Error())
		}
	})
}
