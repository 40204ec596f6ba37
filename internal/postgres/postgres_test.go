package postgres_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
)

func stoppedAtEnd(t *testing.T) func(*postgres.Server, error) *postgres.Server {
	t.Helper()
	return func(server *postgres.Server, err error) *postgres.Server {
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, server.Stop()) })
		return server
	}
}

// query returns the first value of the last statement's first row.
func query(t *testing.T, server *postgres.Server, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func gone(t *testing.T, addr, dataDir string) bool {
	t.Helper()
	if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr); err == nil {
		_ = conn.Close()
		return false
	}
	_, err := os.Stat(filepath.Dir(dataDir))
	return os.IsNotExist(err)
}

func TestAServerIsPrivateAndDurableAndLeavesNothing(t *testing.T) {
	t.Parallel()
	server := stoppedAtEnd(t)(postgres.Start(t.Context(), postgres.Options{Settings: map[string]string{"cluster_name": "it's"}}))
	require.Equal(t, "on 127.0.0.1 it's", query(t, server,
		"SELECT concat_ws(' ', current_setting('fsync'), current_setting('listen_addresses'), current_setting('cluster_name'))"))
	_, err := pgx.Connect(t.Context(), "postgres://postgres:wrong@"+server.Addr())
	require.ErrorContains(t, err, "password authentication failed")

	query(t, server, "CREATE TABLE kept AS SELECT 7 AS n; TABLE kept")
	require.NoError(t, server.Crash(t.Context()))
	require.NoError(t, server.Restart(t.Context()))
	require.Equal(t, "7", query(t, server, "TABLE kept"))

	require.NoError(t, server.Stop())
	require.True(t, gone(t, server.Addr(), server.DataDir()))
}

func TestAStandbyFollowsAndACopyDoesNot(t *testing.T) {
	t.Parallel()
	options := postgres.Options{NoFsync: true}
	primary := stoppedAtEnd(t)(postgres.Start(t.Context(), options))
	query(t, primary, "CREATE TABLE kept AS SELECT 1 AS n; TABLE kept")
	backup := stoppedAtEnd(t)(primary.Copy(t.Context(), options))
	standby := stoppedAtEnd(t)(primary.Standby(t.Context(), options))

	query(t, primary, "UPDATE kept SET n = 2 RETURNING n")
	require.Eventually(t, func() bool { return query(t, standby, "TABLE kept") == "2" }, time.Minute, 20*time.Millisecond)
	require.Equal(t, "standby", query(t, primary, "SELECT application_name FROM pg_stat_replication"))
	require.NoError(t, standby.Promote(t.Context()))
	require.Equal(t, "12", query(t, standby, "UPDATE kept SET n = n + 10 RETURNING n"))
	require.Equal(t, "11", query(t, backup, "UPDATE kept SET n = n + 10 RETURNING n"))
}

func TestAServerDiesWithAKilledParent(t *testing.T) {
	t.Parallel()
	if os.Getenv("BE_THE_PARENT") != "" {
		server := stoppedAtEnd(t)(postgres.Start(t.Context(), postgres.Options{NoFsync: true}))
		fmt.Println(server.Addr(), server.DataDir())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	parent.Env = append(os.Environ(), "BE_THE_PARENT=1")
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	addr, dataDir, _ := strings.Cut(strings.TrimSpace(line), " ")
	require.DirExists(t, dataDir)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	require.Eventually(t, func() bool { return gone(t, addr, dataDir) }, time.Minute, 20*time.Millisecond)
}

func TestAFailedStartNamesTheCause(t *testing.T) {
	_, err := postgres.Start(t.Context(), postgres.Options{Settings: map[string]string{"no_such_setting": "1"}})
	require.ErrorContains(t, err, "no_such_setting")

	t.Setenv("POSTGRES_BIN", t.TempDir())
	_, err = postgres.Start(t.Context(), postgres.Options{})
	require.ErrorContains(t, err, "POSTGRES_BIN")
}
