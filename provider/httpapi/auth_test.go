package httpapi_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/provider"
)

func TestCredentialsReachTheProvider(t *testing.T) {
	t.Parallel()
	s := serve(t, booked)
	create(t, newAPI(t, s.URL, "auth: {bearer: '${env.SECRET}', query: {api_key: '${env.SECRET}'}}\n"+hotel))
	assert.Equal(t, "Bearer "+secret, s.last().Header.Get("Authorization"))
	assert.Equal(t, secret, s.last().URL.Query().Get("api_key"))

	create(t, newAPI(t, s.URL, "auth: {basic: {username: me, password: '${env.SECRET}'}}\n"+hotel))
	user, password, _ := s.last().BasicAuth()
	assert.Equal(t, "me:"+secret, user+":"+password)
}

func TestSignatureCoversTheTimeAndTheBody(t *testing.T) {
	t.Parallel()
	s := serve(t, booked)
	send(t, newAPI(t, s.URL, `
headers:
  X-Time: ${int(now)}
  X-Signature: ${hex(hmac_sha256(env.SECRET, string(int(now)) + request.method + request.path + request.body))}
`+hotel), provider.Create, order(`{"room": 12}`))
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(s.last().Header.Get("X-Time") + `POST/reservations{"room": 12}`))
	assert.Equal(t, fmt.Sprintf("%x", mac.Sum(nil)), s.last().Header.Get("X-Signature"))
	signedAt, _ := strconv.Atoi(s.last().Header.Get("X-Time"))
	assert.WithinDuration(t, time.Now(), time.Unix(int64(signedAt), 0), patience)
}

func TestSecretFileIsReadAgainWhenItRotates(t *testing.T) {
	t.Parallel()
	s, path := serve(t, booked), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte("\uFEFFold-token\r\n"), 0o600))
	api := newAPI(t, s.URL, fmt.Sprintf("auth: {bearer: '${file(%q)}'}\n", path)+hotel)
	sent := func() string {
		create(t, api)
		return s.last().Header.Get("Authorization")
	}
	assert.Equal(t, "Bearer old-token", sent())
	require.NoError(t, os.WriteFile(path, []byte("new-token\n"), 0o600))
	assert.Eventually(t, func() bool { return sent() == "Bearer new-token" }, patience, 200*time.Millisecond)
}

func oauth2At(tokenURL string) string {
	return "auth: {oauth2: {token_url: " + tokenURL + ", client_id: me, client_secret: '${env.SECRET}', scopes: [book], params: {audience: hotel}}}\n"
}

func TestTokenIsSharedAndReplacedWhenRefusedOrOld(t *testing.T) {
	t.Parallel()
	var issued atomic.Int32
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		n := issued.Add(1)
		reply(http.StatusOK, fmt.Sprintf(`{"access_token": "t%d", "expires_in": %d}`, n, map[int32]int{1: 3600, 2: 1}[n]), "Content-Type", "application/json")(w, r)
	})
	var revoked atomic.Bool
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if revoked.Swap(false) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		booked(w, r)
	})
	api := newAPI(t, s.URL, oauth2At(issuer.URL)+hotel)
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { create(t, api) })
	}
	calls.Wait()
	require.Len(t, issuer.requests(), 1)
	assert.Equal(t, "audience=hotel&grant_type=client_credentials&scope=book", issuer.last().body)
	assert.Equal(t, "Bearer t1", s.last().Header.Get("Authorization"))

	revoked.Store(true)
	assert.Equal(t, provider.NotProcessed, create(t, api).Outcome)
	assert.Equal(t, provider.Confirmed, create(t, api).Outcome)
	assert.Equal(t, "Bearer t2", s.last().Header.Get("Authorization"))
	assert.Eventually(t, func() bool {
		create(t, api)
		return s.last().Header.Get("Authorization") == "Bearer t3"
	}, patience, 100*time.Millisecond)
}

func TestFailedTokenFetchIsNotSent(t *testing.T) {
	t.Parallel()
	s := serve(t, booked)
	for detail, handler := range map[string]http.HandlerFunc{
		"the token endpoint answered HTTP 401":              reply(http.StatusUnauthorized, secret),
		"the token endpoint answered HTTP 307":              reply(http.StatusTemporaryRedirect, "", "Location", s.URL),
		"the token endpoint's answer holds no usable token": reply(http.StatusOK, secret),
		"the token endpoint: the connection was closed":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		assert.Equal(t, provider.Answer{Outcome: provider.NotSent, Detail: detail}, create(t, newAPI(t, s.URL, oauth2At(serve(t, handler).URL)+hotel)))
	}
	assert.Empty(t, s.requests())
}

func TestSecretThatAProviderRepeatsIsNotKept(t *testing.T) {
	t.Parallel()
	issuer := serve(t, reply(http.StatusOK, `{"access_token": "s3cr3t-access-t0k3n"}`, "Content-Type", "application/json"))
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			asJSON, _ := json.Marshal(r.Header)
			all := fmt.Sprint(r.Header, r.RequestURI, r.URL.Query(), string(asJSON), url.PathEscape(r.Header.Get("X-Account")))
			body, _ := json.Marshal(map[string]any{"id": "r", "code": "sold_out", "message": r.RequestURI + r.Header.Get("Authorization"), "note": map[string]string{all: all}})
			reply(status, string(body))(w, r)
		}
	}
	for _, settings := range []string{
		"auth: {bearer: '${env.SECRET}'}\n", "auth: {bearer: s3cr3t-literal}\n", "auth: {basic: {username: me, password: '${env.SECRET}'}}\n",
		"auth: {query: {k: '${env.SECRET}'}}\n", "headers: {X-Account: '${env.SECRET}'}\n", "headers: {X-Api-Key: s3cr3t-literal}\n", oauth2At(issuer.URL),
	} {
		for _, handler := range []http.HandlerFunc{echo(201), echo(422), func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprintln(conn, r.RequestURI, r.Header) // net/http's error quotes this line.
			_ = conn.Close()
		}} {
			api := newAPI(t, serve(t, handler).URL, settings+hotel)
			preview, err := api.Preview(provider.Create, order(`{}`))
			require.NoError(t, err)
			shown := fmt.Sprintf("%+v %s", create(t, api), preview)
			assert.NotContains(t, shown, "s3cr3t", settings)
			assert.NotContains(t, shown, base64.StdEncoding.EncodeToString([]byte("me:"+secret)), settings)
		}
	}
	asRef, _ := json.Marshal(map[string]string{"id": "r-" + secret})
	answer := create(t, newAPI(t, serve(t, reply(201, string(asRef))).URL, "auth: {bearer: '${env.SECRET}'}\n"+hotel))
	assert.Equal(t, provider.Review, answer.Outcome)
	assert.Empty(t, answer.Ref)
}

func TestErrorOfAnExpressionHoldsNoSecret(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"payload[env.SECRET]", "timestamp(env.SECRET + key)", "int(env.SECRET + key)"} {
		_, err := newAPI(t, "https://hotel.invalid", replays+`create: {path: /r, json: "${`+value+`}", `+confirms+"}").Prepare(provider.Create, order(`{}`))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "s3cr3t")
	}
}

func TestPreviewShowsTheRequestWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	api := newAPI(t, "https://hotel.invalid", replays+`auth: {bearer: x, query: {k: y}}
create: {path: "/r/${env.SECRET}", json: {room: "${payload.room}", login: "${base64.encode(bytes(env.SECRET))}"}, `+confirms+"}")
	preview, err := api.Preview(provider.Create, order(`{"room": 12}`))
	require.NoError(t, err)
	assert.Equal(t, []string{
		"POST https://hotel.invalid/r/[secret]?k=[secret]", "Accept: application/json, */*;q=0.5", "Authorization: [secret]",
		"Content-Type: application/json", "Idempotency-Key: key-1", "User-Agent: outbox-relay", "", `{"room":12,"login":"[secret]"}`,
	}, strings.Split(preview, "\n"))
}
