package vendors_test

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/outbox-relay/outbox-relay/outbox"
)

// startStripeMock runs Stripe's own mock server, which validates each request against Stripe's spec.
func startStripeMock(t *testing.T) *url.URL {
	t.Helper()
	build := exec.CommandContext(t.Context(), "go", "tool", "-n", "stripe-mock")
	build.Dir, build.Stderr = "testdata/stripemock", t.Output()
	binary, err := build.Output()
	require.NoError(t, err)

	mock := exec.CommandContext(t.Context(), strings.TrimSpace(string(binary)), "-http-addr", "127.0.0.1:0")
	output, err := mock.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, mock.Start())
	t.Cleanup(func() { _ = mock.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "Listening for HTTP at address: "); ok {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return &url.URL{Scheme: "http", Host: address}
		}
	}
	require.FailNow(t, "stripe-mock did not start")
	return nil
}

func TestStripePresetBooksAndCancelsAgainstStripeMock(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	accepted, lose := map[string]bool{}, false
	// The mock keeps no state and has one fixed PaymentIntent, so its status is put right on the way back.
	proxy := httputil.NewSingleHostReverseProxy(startStripeMock(t))
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		mu.Lock()
		defer mu.Unlock()
		if last := path.Base(response.Request.URL.Path); response.StatusCode == http.StatusOK {
			status := "succeeded"
			switch {
			case strings.HasPrefix(last, "pi_"):
				last = "retrieve"
			case last == "cancel":
				status = "canceled"
			case gjson.GetBytes(body, "amount").Int() == 500:
				status = "requires_capture"
			}
			body, _ = sjson.SetBytes(body, "status", status)
			if accepted[last] = true; lose {
				lose, err = false, io.ErrUnexpectedEOF
			}
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		response.Header.Del("Content-Length")
		return err
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	db := startRelay(t, recipe(t, "stripe", front.URL, ""))
	enqueue := func(key, payload string, loseAnswer bool) {
		mu.Lock()
		lose = loseAnswer
		mu.Unlock()
		_, err := outbox.Enqueue(t.Context(), db, outbox.Request{Provider: "stripe", Key: key, Payload: payload})
		require.NoError(t, err)
	}

	const card = `"currency": "eur", "customer": "cus_1", "payment_method": "pm_1", "payment_method_options": {"card": {"request_three_d_secure": "any"}}, "metadata": {"cart": "7"}`
	for key, payload := range map[string]string{
		"captured":   `{"amount": 2000, ` + card + `}`,
		"authorised": `{"amount": 500, "capture_method": "manual", ` + card + `}`,
		"lost":       `{"amount": 2000, ` + card + `}`,
	} {
		enqueue(key, payload, key == "lost")
		assert.Regexp(t, "^pi_", await(t, db, "stripe", key, outbox.Confirmed, "").ProviderRef)
		_, err := outbox.Cancel(t.Context(), db, "stripe", key, "")
		require.NoError(t, err)
		await(t, db, "stripe", key, outbox.Cancelled, "")
	}
	enqueue("invalid", `{"amount": 1, "currency": "eur", "no_such_parameter": 1}`, false)
	assert.Contains(t, await(t, db, "stripe", "invalid", outbox.Rejected, "").Reason, "validation")

	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, map[string]bool{"payment_intents": true, "search": true, "retrieve": true, "cancel": true, "refunds": true}, accepted)
}
