package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
	"github.com/outbox-relay/outbox-relay/internal/postgres"
)

var serverOptions = postgres.Options{NoFsync: true, Settings: map[string]string{
	"shared_buffers": "256MB",
	"wal_keep_size":  "256MB", // for a standby, between its base backup and its start
	"max_wal_size":   "256MB", // keeps recovery short
}}

// database is the campaign's own Postgres. Its clients come through proxies, which follow a failover.
// Only one of its faults may run at a time.
type database struct {
	primary *postgres.Server
	proxies []*faultproxy.Proxy
}

func startDatabase(t *testing.T) *database {
	server, err := postgres.Start(t.Context(), serverOptions)
	require.NoError(t, err)
	d := &database{primary: server}
	t.Cleanup(func() { require.NoError(t, d.primary.Stop()) })
	return d
}

// door returns a new proxy, and a URL that leads through it as the superuser or as a role.
func (d *database) door(t *testing.T, role *url.Userinfo) (*faultproxy.Proxy, string) {
	address, err := url.Parse(d.primary.URL("postgres"))
	require.NoError(t, err)
	if role != nil {
		address.User = role
	}
	proxy, proxied := faultproxy.ForURL(t, address.String())
	d.proxies = append(d.proxies, proxy)
	return proxy, proxied
}

// exec runs each statement by itself, on a connection that can always write.
func (d *database) exec(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, d.primary.URL("postgres")+"&default_transaction_read_only=off")
	if err != nil {
		return fmt.Errorf("connect as the administrator: %w", err)
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

const reload = "SELECT pg_reload_conf()"

func (d *database) crash(ctx context.Context, spell time.Duration) error {
	if err := d.primary.Crash(ctx); err != nil {
		return err
	}
	time.Sleep(spell)
	return d.primary.Restart(ctx)
}

func (d *database) turnReadOnly(ctx context.Context, spell time.Duration) error {
	if err := d.exec(ctx, "ALTER SYSTEM SET default_transaction_read_only = on", reload); err != nil {
		return err
	}
	time.Sleep(spell)
	return d.exec(ctx, "ALTER SYSTEM RESET default_transaction_read_only", reload)
}

// exhaustConnections leaves the three replicas two connections between them.
func (d *database) exhaustConnections(ctx context.Context, spell time.Duration) error {
	err := d.exec(ctx, "ALTER ROLE relay CONNECTION LIMIT 2",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'relay'")
	if err != nil {
		return err
	}
	time.Sleep(spell)
	return d.exec(ctx, "ALTER ROLE relay CONNECTION LIMIT -1")
}

// awaitSynchronousStandby asks in a new session each time, since one sees the settings that it had when it asked.
func (d *database) awaitSynchronousStandby(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, faultPatience)
	defer cancel()
	for {
		err := d.exec(ctx, `DO $$ BEGIN
			ASSERT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming');
		END $$`)
		if err == nil || !sleep(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// failOver adds a synchronous standby, works with it for a spell, and then loses the primary for good.
func (d *database) failOver(ctx context.Context, spell time.Duration) error {
	standby, err := d.primary.Standby(ctx, serverOptions)
	if err != nil {
		return err
	}
	err = errors.Join(
		d.exec(ctx, "ALTER SYSTEM SET synchronous_standby_names = 'standby'", reload),
		d.awaitSynchronousStandby(ctx),
		// The checkpointer is what makes commits wait, and one that has waited vouches for all before it.
		d.exec(ctx, "CHECKPOINT", "SELECT pg_logical_emit_message(true, 'chaos', 'synchronous from here')"))
	time.Sleep(spell)

	old := d.primary
	d.primary = standby
	err = errors.Join(err, old.Crash(ctx))
	for _, proxy := range d.proxies { // clients first meet a server that is still a standby
		proxy.SetTarget(standby.Addr())
	}
	return errors.Join(err, standby.Promote(ctx), old.Stop())
}
