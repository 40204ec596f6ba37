//go:build pgbouncer

package compat

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// A few server connections, handed out in turn, expose whatever relies on keeping one.
const pgbouncerINI = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
log_connections = 0
log_disconnections = 0
`

// startPgBouncer returns the URL by which the relay's role reaches the database through it.
func startPgBouncer(t *testing.T, w *relaytest.World) string {
	t.Helper()
	direct, err := pgx.ParseConfig(w.RelayURL)
	require.NoError(t, err)
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	address := free.Addr().(*net.TCPAddr)
	require.NoError(t, free.Close())

	dir, err := os.MkdirTemp("", "pgbouncer") //nolint:usetesting // Another account could not enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	users, ini := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", direct.User, direct.Password), 0o644))
	require.NoError(t, os.WriteFile(ini, fmt.Appendf(nil, pgbouncerINI, direct.Host, direct.Port, address.Port, users), 0o644))

	command := exec.CommandContext(t.Context(), "pgbouncer", ini)
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--user=nobody")
	}
	command.Stderr = t.Output()
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the test's end kills it
	w.Await("PgBouncer listens", func() bool {
		conn, err := net.DialTCP("tcp", nil, address)
		return err == nil && conn.Close() == nil
	})
	return edited(t, w.RelayURL, func(u *url.URL) { u.Host, u.RawQuery = address.String(), "sslmode=disable" })
}

func TestTheMainJobRunsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	s := newShop(t, relaytest.New(t))
	s.hotel.Settings.Extra = "rate_limit: 500/s"
	s.Exec("DROP SCHEMA outbox CASCADE; GRANT CREATE ON DATABASE " + s.DB.Config().ConnConfig.Database + " TO " + s.RelayRole)
	s.RelayURL = startPgBouncer(t, s.World)
	service := pgtest.NewPool(t, s.RelayURL+"&default_query_exec_mode=exec")
	const changedSQL = "SELECT ARRAY(SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name')"

	s.Env = []string{"OUTBOX_TRANSACTION_POOLER=true"}
	s.succeeds("migrate")
	s.succeeds("check")
	assert.Contains(t, s.fails("run", "--transaction-pooler=false"), "--transaction-pooler")

	doomed := s.StartProcess()
	s.hotel.Order("crash", simulator.HoldAfter)
	s.hotel.AwaitHeldCalls(1)
	survivor := s.StartProcess()
	s.hotel.OrderMany("many", 300)
	doomed.Kill()
	s.hotel.Release()

	_, err := service.Exec(t.Context(), "SELECT outbox.enqueue('hotel', 'pooled', '{}')")
	require.NoError(t, err)
	s.Exec("INSERT INTO orders (id) VALUES ('pooled')")
	s.requireMainJob("o")
	assert.Equal(t, 332, s.Count("SELECT count(*) FROM orders WHERE status = 'CONFIRMED'"))
	s.requireServes(survivor)
	for _, command := range [][]string{{"status"}, {"list"}, {"show", "crash"}, {"cancel", "crash"}} {
		s.succeeds(command...)
	}
	s.requireSettled()
	assert.NotContains(t, survivor.Log(), "SQLSTATE")

	for range 6 {
		var changed []string
		require.NoError(t, service.QueryRow(t.Context(), changedSQL).Scan(&changed))
		assert.Empty(t, changed, "the relay leaves no setting on a connection that the service shares")
	}
}
