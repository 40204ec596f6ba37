package access

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"golang.org/x/crypto/bcrypt"
)

// guard protects a page that names its user and its address.
func guard(config Config) (http.Handler, error) {
	refuse := func(w http.ResponseWriter, _ *http.Request, status int, message string) {
		http.Error(w, message, status)
	}
	return Guard(config, zap.NewNop(), refuse, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user := UserOf(r)
		_, _ = io.WriteString(w, fmt.Sprint(user.Name, " operator=", user.Operator, " ", r.URL.RequestURI()))
	}))
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "htpasswd")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func line(t *testing.T, name, password string) string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	require.NoError(t, err)
	return name + ":$2y$" + string(hash[4:]) // as htpasswd writes it
}

// serve hands a request to the handler; nothing is sent over a network.
func serve(t *testing.T, handler http.Handler, method, url string, prepare func(*http.Request)) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, url, nil)
	prepare(request)
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func TestOnlyKnownHostNamesAreAnswered(t *testing.T) {
	t.Parallel()
	open, err := guard(Config{})
	require.NoError(t, err)
	signedIn, err := guard(Config{URL: "https://Outbox.example/", Htpasswd: file(t, line(t, "viewer", "secret"))})
	require.NoError(t, err)

	for host, want := range map[string][2]int{
		"localhost:8080":         {200, 200},
		"127.0.0.1:9999":         {200, 200},
		"[::1]:8080":             {200, 200},
		"192.0.2.1:8080":         {421, 200},
		"OUTBOX.example":         {421, 200},
		"other.example":          {421, 421},
		"localhost.evil.example": {421, 421},
		"":                       {421, 421},
	} {
		for i, handler := range []http.Handler{open, signedIn} {
			response := serve(t, handler, http.MethodGet, "/", func(r *http.Request) {
				r.Host = host
				r.SetBasicAuth("viewer", "secret")
			})
			assert.Equal(t, want[i], response.Code, host)
		}
	}
}

func TestPasswordsAndRolesHoldInAFileAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	path := file(t, "\ufeff"+line(t, "viewer", "one")+"\r\n\r\n# on call\r\n"+line(t, "oncall", "twö:2")+" \r\n")
	handler, err := guard(Config{Htpasswd: path, Operators: []string{" oncall"}})
	require.NoError(t, err)

	for range 2 { // the second time, right passwords are remembered
		for _, c := range []struct {
			method, name, password string
			want                   int
		}{
			{"GET", "viewer", "one", 200},
			{"POST", "viewer", "one", 403},
			{"DELETE", "viewer", "one", 403},
			{"POST", "oncall", "twö:2", 200},
			{"GET", "oncall", "one", 401},
			{"GET", "oncall", "", 401},
			{"GET", "stranger", "twö:2", 401}, // the decoy's password
			{"GET", "", "", 401},
		} {
			response := serve(t, handler, c.method, "http://localhost/", func(r *http.Request) { r.SetBasicAuth(c.name, c.password) })
			assert.Equal(t, c.want, response.Code, "%+v", c)
		}
	}
	response := serve(t, handler, http.MethodGet, "http://localhost/", func(*http.Request) {})
	assert.Equal(t, http.StatusUnauthorized, response.Code)
	assert.Contains(t, response.Header().Get("WWW-Authenticate"), "Basic")
}

func TestUnsafeOrMistakenSettingsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	user := line(t, "viewer", "one")
	withOIDC := func(change func(*Config)) Config {
		config := Config{URL: "https://outbox.example", OIDC: OIDC{
			Issuer: "https://issuer.example", ClientID: "console", ClientSecret: clientSecret, Viewers: []string{"*"},
		}}
		change(&config)
		return config
	}
	for want, config := range map[string]Config{
		"would let anyone act":       {URL: "https://outbox.example"},
		"nobody is asked to sign in": {Operators: []string{"oncall"}},
		"with no path":               {URL: "https://example.com/outbox", Htpasswd: file(t, user)},
		"htpasswd:2: expected":       {Htpasswd: file(t, user+"\noncall:hunter2")},
		"appears twice":              {Htpasswd: file(t, user+"\n"+user)},
		"has no users":               {Htpasswd: file(t, "\n")},
		"no such file":               {Htpasswd: filepath.Join(t.TempDir(), "missing")},
		`"oncall", who is not in`:    {Htpasswd: file(t, user), Operators: []string{"oncall"}},
		"choose one":                 withOIDC(func(c *Config) { c.Htpasswd = file(t, user) }),
		"must be an https URL":       withOIDC(func(c *Config) { c.OIDC.Issuer = "http://issuer.example" }),
		"and --console-url":          withOIDC(func(c *Config) { c.URL = "" }),
		"at least 16":                withOIDC(func(c *Config) { c.OIDC.ClientSecret = "hunter2" }),
		"lets nobody in":             withOIDC(func(c *Config) { c.OIDC.Viewers = nil }),
		`"admins" names nobody`:      withOIDC(func(c *Config) { c.Operators = []string{"admins"} }),
		`"" names nobody`:            withOIDC(func(c *Config) { c.Operators = []string{""} }),
	} {
		_, err := guard(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
