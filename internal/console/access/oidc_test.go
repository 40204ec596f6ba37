package access

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

const clientSecret = "a secret of the test's own"

type claims = map[string]any

// site is a guarded page, an issuer that signs in whoever comes, and a browser.
type site struct {
	t       *testing.T
	config  Config
	browser *http.Client
}

func newIssuer(t *testing.T, given claims) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	discovery := &oidctest.Server{
		Algorithms: []string{oidc.ES256},
		PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}},
	}
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	discovery.SetIssuer(server.URL)

	var codes sync.Map
	mux.Handle("/", discovery)
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		asked, code := r.URL.Query(), rand.Text()
		codes.Store(code, asked)
		http.Redirect(w, r, asked.Get("redirect_uri")+"?code="+code+"&state="+asked.Get("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		stored, _ := codes.LoadAndDelete(r.FormValue("code"))
		asked, _ := stored.(url.Values)
		_, secret, _ := r.BasicAuth()
		if secret != url.QueryEscape(clientSecret) || asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			http.Error(w, "invalid_grant", http.StatusBadRequest)
			return
		}
		all := claims{"iss": server.URL, "aud": "console", "sub": "u1", "nonce": asked.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(all, given)
		raw, err := json.Marshal(all)
		assert.NoError(t, err)
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(claims{
			"access_token": "unused", "token_type": "Bearer", "id_token": oidctest.SignIDToken(key, "k", oidc.ES256, string(raw)),
		}))
	})
	return server.URL
}

func newSite(t *testing.T, given claims) site {
	t.Helper()
	server := httptest.NewUnstartedServer(nil)
	config := Config{
		URL: "https://" + server.Listener.Addr().String(), Operators: []string{"group:oncall", "sub:u2", "kim@example.com"},
		OIDC: OIDC{Issuer: newIssuer(t, given), ClientID: "console", ClientSecret: clientSecret, Viewers: []string{"group:staff"}},
	}
	var err error
	server.Config.Handler, err = guard(config)
	require.NoError(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)
	browser := server.Client()
	browser.Jar, err = cookiejar.New(nil)
	require.NoError(t, err)
	return site{t, config, browser}
}

func (s site) visit(method, path string) (int, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.config.URL+path, nil)
	require.NoError(s.t, err)
	request.Header.Set("Accept", "text/html")
	response, err := s.browser.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(body)
}

func TestTheIDTokenDecidesTheRole(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		claims      claims
		read, write int
		user        string
	}{
		"operator by group":   {claims{"groups": []string{"x", "oncall"}, "preferred_username": "ops"}, 200, 200, "ops (sub:u1)"},
		"a lone group":        {claims{"groups": "oncall"}, 200, 200, "(sub:u1)"},
		"operator by subject": {claims{"sub": "u2"}, 200, 200, "(sub:u2)"},
		"operator by email":   {claims{"email": "Kim@example.com", "email_verified": true}, 200, 200, "Kim@example.com"},
		"viewer":              {claims{"groups": []string{"staff"}}, 200, 403, "(sub:u1)"},
		"no role":             {claims{"groups": []string{"other"}}, 403, 401, ""},
		"unverified email":    {claims{"email": "kim@example.com", "email_verified": false}, 403, 401, ""},
		"lookalike email":     {claims{"email": "\u212aim@example.com", "email_verified": true}, 403, 401, ""},
		"a chosen name":       {claims{"preferred_username": "kim@example.com"}, 403, 401, ""},
		"another client's":    {claims{"sub": "u2", "aud": "other"}, 401, 401, ""},
		"another issuer's":    {claims{"sub": "u2", "iss": "https://other.example"}, 401, 401, ""},
		"another sign-in's":   {claims{"sub": "u2", "nonce": "old"}, 401, 401, ""},
		"expired":             {claims{"sub": "u2", "exp": 1}, 401, 401, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := newSite(t, c.claims)
			status, body := site.visit(http.MethodGet, "/reservation?key=o-1")
			require.Equal(t, c.read, status, body)
			if status == http.StatusOK {
				assert.Regexp(t, `^\Q`+c.user+`\E operator=\w+ /reservation\?key=o-1$`, body)
			}
			status, _ = site.visit(http.MethodPost, "/")
			assert.Equal(t, c.write, status)
		})
	}
}

func TestASessionHoldsOnEveryReplicaUntilRolesChangeOrItsUserSignsOut(t *testing.T) {
	t.Parallel()
	site := newSite(t, claims{"sub": "u2"})
	_, body := site.visit(http.MethodGet, "//other.example/")
	assert.Equal(t, "(sub:u2) operator=true //other.example/", body, "signing in must lead back to this site")

	public, err := url.Parse(site.config.URL)
	require.NoError(t, err)
	cookies := site.browser.Jar.Cookies(public)
	require.Len(t, cookies, 1)
	post := func(config Config, cookie http.Cookie) int {
		replica, err := guard(config)
		require.NoError(t, err)
		return serve(t, replica, http.MethodPost, config.URL, func(r *http.Request) { r.AddCookie(&cookie) }).Code
	}
	assert.Equal(t, http.StatusOK, post(site.config, *cookies[0]))
	assert.Equal(t, http.StatusUnauthorized, post(site.config, http.Cookie{Name: cookies[0].Name, Value: "AAAA" + cookies[0].Value[4:]}))
	demoted := site.config
	demoted.Operators = []string{"group:oncall"}
	assert.Equal(t, http.StatusUnauthorized, post(demoted, *cookies[0]))

	site.visit(http.MethodPost, SignOutPath)
	status, _ := site.visit(http.MethodPost, "/")
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestASignInThatThisBrowserDidNotBeginIsRefused(t *testing.T) {
	t.Parallel()
	site := newSite(t, claims{"sub": "u2"})
	for _, query := range []string{"?code=c&state=s", "?code=c"} {
		status, _ := site.visit(http.MethodGet, callbackPath+query)
		assert.Equal(t, http.StatusBadRequest, status)
	}
}

func TestAnIssuerThatIsDownStopsOnlySigningIn(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewServer(http.NotFoundHandler())
	defer issuer.Close()
	handler, err := guard(Config{URL: "http://localhost", OIDC: OIDC{
		Issuer: issuer.URL, ClientID: "console", ClientSecret: clientSecret, Viewers: []string{"*"},
	}})
	require.NoError(t, err)
	response := serve(t, handler, http.MethodGet, "http://localhost/", func(r *http.Request) { r.Header.Set("Accept", "text/html") })
	assert.Equal(t, http.StatusBadGateway, response.Code)
}
