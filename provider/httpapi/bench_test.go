package httpapi_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/provider"
)

// serveCanned answers without allocating, so that a benchmark's figures are the client's.
func serveCanned(b *testing.B, size int) string {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	answer := fmt.Appendf(nil, "HTTP/1.1 201 Created\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", size, ofSize(size))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				requests := bufio.NewReader(conn)
				for _, err := requests.ReadSlice('}'); err == nil; _, err = requests.ReadSlice('}') {
					_, _ = conn.Write(answer)
				}
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

// BenchmarkCall compares Prepare and Send with the same call written by hand.
func BenchmarkCall(b *testing.B) {
	for _, size := range []int{64, 1024} {
		url, r := serveCanned(b, size), order(ofSize(size))
		ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
		defer cancel()
		b.Run(fmt.Sprintf("relay/%dB", size), func(b *testing.B) {
			api, by := newAPI(b, url, "auth: {bearer: '${env.SECRET}'}\n"+replays+"create: {path: /reservations, query: {reference: '${key}'}, "+confirms+"}"), time.Now().Add(time.Hour)
			b.ReportAllocs()
			for b.Loop() {
				if call, err := api.Prepare(provider.Create, r); err != nil || call.Send(ctx, by).Ref != "r" {
					b.Fatal("not booked", err)
				}
			}
		})
		b.Run(fmt.Sprintf("bare/%dB", size), func(b *testing.B) {
			client := http.Client{Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			b.ReportAllocs()
			for b.Loop() {
				request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url+"/reservations?reference="+r.Key, bytes.NewReader(r.Payload))
				request.Header.Set("Authorization", "Bearer "+secret)
				request.Header.Set("Content-Type", "application/json")
				request.Header.Set("Idempotency-Key", r.IdempotencyKey)
				response, err := client.Do(request)
				if err != nil {
					b.Fatal(err)
				}
				body, _ := io.ReadAll(response.Body)
				_ = response.Body.Close()
				var booking struct{ ID string }
				if json.Unmarshal(body, &booking) != nil || booking.ID != "r" {
					b.Fatal("not booked")
				}
			}
		})
	}
}
