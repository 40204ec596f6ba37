package faultproxy_test

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
	"github.com/outbox-relay/outbox-relay/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// echoServer greets each connection with one letter and then echoes it.
func echoServer(t *testing.T, greeting string) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = io.WriteString(conn, greeting)
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

func dial(t *testing.T, proxy *faultproxy.Proxy) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", proxy.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func read(conn net.Conn, size int, patience time.Duration) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	data := make([]byte, size)
	_, err := io.ReadFull(conn, data)
	return string(data), err
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got, err := read(conn, len(want), time.Minute)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestLatencyDelaysBytesAndKeepsTheirOrder(t *testing.T) {
	t.Parallel()
	const latency = 100 * time.Millisecond
	proxy := faultproxy.New(t, echoServer(t, ""))
	proxy.SetLatency(latency)
	conn, sent, start := dial(t, proxy), "", time.Now()
	for range 2000 {
		word := rand.Text()
		sent += word
		_, err := io.WriteString(conn, word)
		require.NoError(t, err)
	}
	expect(t, conn, sent)
	require.GreaterOrEqual(t, time.Since(start), latency)
}

func TestAStallHoldsBytesUntilItEnds(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, echoServer(t, "a"))
	proxy.Stall(true)
	conn := dial(t, proxy)
	_, err := read(conn, 1, 100*time.Millisecond)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	proxy.Stall(false)
	expect(t, conn, "a")
}

func TestAFailoverCutsRefusesAndSwitches(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.New(t, echoServer(t, "a"))
	conn := dial(t, proxy)
	expect(t, conn, "a")

	proxy.Refuse(true)
	proxy.Cut()
	_, err := read(conn, 1, time.Minute)
	require.ErrorIs(t, err, io.EOF)
	if conn, err = new(net.Dialer).DialContext(t.Context(), "tcp", proxy.Addr()); err == nil {
		_, err = read(conn, 1, time.Minute)
	}
	require.ErrorIs(t, err, syscall.ECONNRESET)

	proxy.SetTarget(echoServer(t, "b"))
	proxy.Refuse(false)
	expect(t, dial(t, proxy), "b")
}

func TestALostCommitIsKeptButNotAcknowledged(t *testing.T) {
	t.Parallel()
	const insert = "INSERT INTO chosen VALUES ($1)"
	for name, commit := range map[string]func(context.Context, *pgx.Conn) error{
		"lone statement": func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, insert, 1)
			return err
		},
		"batch": func(ctx context.Context, conn *pgx.Conn) error {
			var batch pgx.Batch
			batch.Queue(insert, 1)
			batch.Queue("SELECT 1")
			return conn.SendBatch(ctx, &batch).Close()
		},
		"transaction": func(ctx context.Context, conn *pgx.Conn) error {
			return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
				_, err := tx.Exec(ctx, insert, 1)
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, url := t.Context(), pgtest.NewDatabase(t)
			proxy, proxied := faultproxy.ForURL(t, url)
			conn, err := pgx.Connect(ctx, proxied)
			require.NoError(t, err)
			lost := proxy.LoseCommit("INTO chosen")

			_, err = conn.Exec(ctx, "CREATE TABLE chosen (n int CHECK (n > 0))")
			require.NoError(t, err, "another statement commits as usual")
			_, err = conn.Exec(ctx, insert, 0)
			require.ErrorContains(t, err, "check constraint", "a failure is no commit")
			_, err = conn.Exec(ctx, "BEGIN; INSERT INTO chosen VALUES (2); ROLLBACK")
			require.NoError(t, err, "a rollback is no commit")

			require.Error(t, commit(ctx, conn))
			<-lost
			var sum int
			require.NoError(t, pgtest.NewPool(t, proxied).QueryRow(ctx, "SELECT sum(n) FROM chosen").Scan(&sum))
			require.Equal(t, 1, sum)
		})
	}
}
