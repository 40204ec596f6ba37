package compat

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

func TestEveryConnectionUsesVerifiedTLS(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	s := newShop(t, relaytest.NewAt(t, server.URL("postgres")))

	// httptest has a certificate for 127.0.0.1 that is its own authority.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	giveFile(t, server, "server.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	authority := giveFile(t, server, "server.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	giveFile(t, server, "pg_hba.conf", []byte("hostssl all all 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 scram-sha-256\n"))
	s.Exec("ALTER SYSTEM SET ssl = on")
	s.Exec("SELECT pg_reload_conf()")
	s.AwaitSQL("SELECT current_setting('ssl')::boolean")

	with := func(query url.Values) string {
		return edited(t, s.RelayURL, func(u *url.URL) { u.RawQuery = query.Encode() })
	}
	assert.Contains(t, s.fails("run", "--database-url", with(url.Values{"sslmode": {"disable"}})), "no encryption")
	assert.Contains(t, s.fails("run", "--database-url", with(url.Values{"sslmode": {"verify-full"}})), "certificate")

	s.RelayURL = with(url.Values{"sslmode": {"verify-full"}, "sslrootcert": {authority}})
	replica := s.StartProcess()
	s.requireMainJob("o")
	s.requireServes(replica)
}

// giveFile writes a file that belongs to the server's account.
func giveFile(t *testing.T, server *postgres.Server, name string, content []byte) (path string) {
	t.Helper()
	path = filepath.Join(server.DataDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	dir, err := os.Stat(server.DataDir())
	require.NoError(t, err)
	require.NoError(t, os.Chown(path, int(dir.Sys().(*syscall.Stat_t).Uid), -1))
	return path
}

func TestAMultiHostURLFindsThePrimaryAndFollowsAFailover(t *testing.T) {
	t.Parallel()
	first := startServer(t)
	second, err := first.Standby(t.Context(), postgres.Options{NoFsync: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, second.Stop()) })
	standbyFirst := second.Addr() + "," + first.Addr()

	s := newShop(t, relaytest.NewAt(t, edited(t, first.URL("postgres"), func(u *url.URL) {
		u.Host, u.RawQuery = standbyFirst, "sslmode=disable&target_session_attrs=primary"
	})))
	s.Exec("ALTER SYSTEM SET synchronous_standby_names = 'standby'")
	s.Exec("SELECT pg_reload_conf()")
	s.AwaitSQL("SELECT sync_state = 'sync' FROM pg_stat_replication")

	s.RelayURL = edited(t, s.RelayURL, func(u *url.URL) { u.RawQuery = "sslmode=disable" })
	replica := s.StartProcess()
	s.requireMainJob("before")
	s.requireServes(replica)
	s.succeeds("resume", "hotel")

	require.NoError(t, first.Crash(t.Context()))
	require.NoError(t, second.Promote(t.Context()))
	s.DB.Reset()
	s.requireMainJob("after")
	s.requireServes(replica)
}
