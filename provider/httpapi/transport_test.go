package httpapi_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/provider"
)

func writePEM(t testing.TB, path, kind string, der []byte) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

// startTLS returns the file of the server's CA.
func startTLS(t testing.TB, s *server, http2 bool) string {
	s.EnableHTTP2, s.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	s.StartTLS()
	return writePEM(t, filepath.Join(t.TempDir(), "ca.pem"), "CERTIFICATE", s.Certificate().Raw)
}

// eachProtocol runs a test with a function that starts a server and returns the settings that trust it.
func eachProtocol(t *testing.T, test func(t *testing.T, start func(*server) string)) {
	for _, protocol := range []string{"plain", "tls", "http2"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, func(s *server) string {
				if protocol == "plain" {
					s.Start()
					return ""
				}
				return "tls: {ca_file: " + startTLS(t, s, protocol == "http2") + "}\n"
			})
		})
	}
}

func TestRequestIsNeverResentOnAReusedConnection(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, start func(*server) string) {
		var drop atomic.Bool
		s := unstarted(t, func(w http.ResponseWriter, r *http.Request) {
			if drop.Swap(false) {
				panic(http.ErrAbortHandler)
			}
			booked(w, r)
		})
		trust := start(s)
		api, reused := newAPI(t, s.URL, trust+hotel), false
		for i, op := range []provider.Operation{provider.Create, provider.Cancel, provider.Lookup} {
			require.Equal(t, provider.Confirmed, create(t, api).Outcome)
			drop.Store(true)
			assert.Equal(t, provider.Unknown, send(t, api, op, order(`{}`)).Outcome, op)
			require.Len(t, s.requests(), 2*(i+1), op)
			reused = reused || s.requests()[2*i].RemoteAddr == s.last().RemoteAddr
		}
		assert.True(t, reused)
	})
}

func TestDeliveredRequestIsUnknownThoughTheNextConnectionIsRefused(t *testing.T) {
	t.Parallel()
	var s *server
	s = unstarted(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			_ = s.Listener.Close()
			panic(http.ErrAbortHandler)
		}
		booked(w, r)
	})
	s.Start()
	api := newAPI(t, s.URL, hotel)
	create(t, api)
	assert.Equal(t, provider.Unknown, send(t, api, provider.Cancel, order(`{}`)).Outcome)

	refused := create(t, api)
	assert.Equal(t, provider.NotSent, refused.Outcome)
	assert.Contains(t, refused.Detail, "refused")
}

func TestNothingIsWrittenAfterSendBy(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, start func(*server) string) {
		s := unstarted(t, booked)
		trust := start(s)
		api := newAPI(t, s.URL, trust+hotel)
		for round := range 10 { // The first has no connection yet.
			// The context is alive, as it is in a process that wakes from a freeze.
			late := sendBy(t.Context(), t, api, provider.Create, order(`{}`), time.Now().Add(-time.Millisecond))
			require.Equal(t, provider.Answer{Outcome: provider.NotSent, Detail: "the time for sending had passed"}, late)
			require.Equal(t, provider.Confirmed, create(t, api).Outcome)
			require.Len(t, s.requests(), round+1)
		}
	})
}

func TestNotSentIsNeverSaidOfARequestThatArrived(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, start func(*server) string) {
		s := unstarted(t, booked)
		trust := start(s)
		api := newAPI(t, s.URL, trust+hotel)
		outcomes := make([]provider.Outcome, 240)
		var calls sync.WaitGroup
		for worker := range 4 {
			calls.Go(func() {
				for i := worker; i < len(outcomes); i += 4 {
					r := order(`{}`)
					r.IdempotencyKey = fmt.Sprint(i)
					timeout, by := patience, time.Now().Add(patience)
					switch soon := time.Duration(i) * 5 * time.Microsecond; i % 3 {
					case 0:
						timeout = soon
					case 1:
						by = time.Now().Add(soon)
					}
					ctx, cancel := context.WithTimeout(t.Context(), timeout)
					outcomes[i] = sendBy(ctx, t, api, provider.Create, r, by).Outcome
					cancel()
				}
			})
		}
		calls.Wait()
		api.Close()
		s.Close()
		arrived := map[string]int{}
		for _, r := range s.requests() {
			arrived[r.Header.Get("Idempotency-Key")]++
		}
		assert.Contains(t, outcomes, provider.NotSent)
		assert.Contains(t, outcomes, provider.Confirmed)
		for i, outcome := range outcomes {
			assert.LessOrEqual(t, arrived[fmt.Sprint(i)], 1)
			assert.False(t, outcome == provider.NotSent && arrived[fmt.Sprint(i)] > 0, "call %d", i)
		}
	})
}

func TestSlowAnswerIsUnknown(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	assert.Equal(t, provider.Unknown, sendBy(ctx, t, newAPI(t, s.URL, hotel), provider.Create, order(`{}`), time.Now().Add(patience)).Outcome)
}

func TestRedirectIsNeverFollowed(t *testing.T) {
	t.Parallel()
	login := serve(t, reply(http.StatusOK, `{"id": "login"}`))
	for _, status := range []int{301, 302, 303, 307, 308} {
		s := serve(t, reply(status, "", "Location", login.URL))
		answer := create(t, newAPI(t, s.URL, "headers: {X-Api-Key: '${env.SECRET}'}\n"+hotel))
		assert.Equal(t, provider.Unknown, answer.Outcome)
		assert.Contains(t, answer.Detail, "redirects are not followed")
	}
	assert.Empty(t, login.requests())
}

func TestConnectionsAreKeptForManyCallsAtOnce(t *testing.T) {
	t.Parallel()
	const calls = 20
	var arrived sync.WaitGroup
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		booked(w, r)
	})
	api := newAPI(t, s.URL, hotel)
	for range 2 {
		arrived.Add(calls)
		var round sync.WaitGroup
		for range calls {
			round.Go(func() { create(t, api) })
		}
		round.Wait()
	}
	connections := map[string]bool{}
	for _, r := range s.requests() {
		connections[r.RemoteAddr] = true
	}
	assert.Less(t, len(connections), calls*3/2)
}

func TestUntrustedServerGetsNothing(t *testing.T) {
	t.Parallel()
	s := unstarted(t, booked)
	startTLS(t, s, true)
	answer := create(t, newAPI(t, s.URL, hotel))
	assert.Equal(t, provider.NotSent, answer.Outcome)
	assert.Contains(t, answer.Detail, "certificate")
}

func TestStalledHandshakeEndsAtConnectTimeout(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	api := newAPI(t, "https://"+silent.Addr().String(), "connect_timeout: 50ms\n"+hotel)
	answer := sendBy(t.Context(), t, api, provider.Create, order(`{}`), time.Now().Add(time.Hour))
	assert.Equal(t, provider.NotSent, answer.Outcome)
	assert.Regexp(t, "timed out|timeout", answer.Detail)
}

func TestClientCertificateRotatesAndKeepsHTTP2(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	issue := func(name string) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
		cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		require.NoError(t, err)
		der, err := x509.MarshalPKCS8PrivateKey(key)
		require.NoError(t, err)
		writePEM(t, filepath.Join(dir, "cert"), "CERTIFICATE", cert)
		writePEM(t, filepath.Join(dir, "key"), "PRIVATE KEY", der)
	}
	s := unstarted(t, booked)
	s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	ca := startTLS(t, s, true)
	issue("old")
	api := newAPI(t, s.URL, fmt.Sprintf("tls: {ca_file: %s, cert_file: %s/cert, key_file: %[2]s/key}\n", ca, dir)+hotel)
	presented := func() string {
		api.Close()
		create(t, api)
		return s.last().TLS.PeerCertificates[0].Subject.CommonName
	}
	assert.Equal(t, "old", presented())
	assert.Equal(t, 2, s.last().ProtoMajor)
	issue("new")
	assert.Eventually(t, func() bool { return presented() == "new" }, patience, 200*time.Millisecond)
}

func TestCallGoesThroughTheProxy(t *testing.T) {
	t.Parallel()
	target := unstarted(t, booked)
	ca := startTLS(t, target, true)
	proxy := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		upstream, err := new(net.Dialer).DialContext(t.Context(), "tcp", target.Listener.Addr().String())
		if !assert.NoError(t, err) {
			return
		}
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	})
	api := newAPI(t, target.URL, fmt.Sprintf("tls: {ca_file: %s}\nproxy: http://me:pass@%s\n", ca, proxy.Listener.Addr())+hotel)
	assert.Equal(t, provider.Confirmed, create(t, api).Outcome)
	assert.Equal(t, http.MethodConnect, proxy.last().Method)
	assert.Equal(t, "Basic bWU6cGFzcw==", proxy.last().Header.Get("Proxy-Authorization"))
	assert.Empty(t, target.last().Header.Get("Proxy-Authorization"))
}

// net/http reads the proxy variables once, so this test runs itself in a new process.
func TestProxyOfTheEnvironmentIsUsed(t *testing.T) {
	t.Parallel()
	if target := os.Getenv("BEHIND_TEST_PROXY"); target != "" {
		require.Equal(t, provider.Confirmed, create(t, newAPI(t, target, "allow_http: true\n"+hotel)).Outcome)
		return
	}
	proxy := serve(t, booked)
	// Loopback addresses bypass a proxy, so the target is the same server under another address.
	target := strings.Replace(proxy.URL, "127.0.0.1", "0.0.0.0", 1)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{"BEHIND_TEST_PROXY=" + target, "HTTP_PROXY=" + proxy.URL}
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, target+"/reservations", proxy.last().RequestURI, "only a proxy is given the whole URL")
}
