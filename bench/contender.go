package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// The contenders' names.
const (
	relay      = "relay"
	tuned      = "tuned"
	lean       = "lean"
	documented = "documented"
	dbosName   = "dbos"
)

// contender is one way to do the work: take an order enqueued in its transaction, make one HTTP
// call, and update the order's row.
type contender struct {
	name, label string
	share       int // it drains one in this many of a scenario's orders
	roughRate   int // orders a second on two cores, only to estimate how long runs take
	install     func(context.Context, *trial, *pgxpool.Pool) error
	manySQL     string // places a range of orders
	oneSQL      string // enqueues one order; empty if River's Go client does
	command     func(ctx context.Context, t *trial, databaseURL string) (*exec.Cmd, error)
}

const smallPayload = `{"room": "12", "nights": 2}`

var contenders = []*contender{
	{
		name: relay, label: "outbox-relay", share: 1, roughRate: 9000, install: installRelay, manySQL: sqlFile("many_relay"),
		oneSQL: "SELECT outbox.enqueue('hotel0', $1, $2)", command: runRelay,
	},
	{
		name: tuned, label: "Tuned River", share: 1, roughRate: 5000, install: installRiver, manySQL: sqlFile("many_river"),
		oneSQL: sqlFile("one_river"), command: runPeer,
	},
	{
		name: lean, label: "Tuned River, with our indexes", share: 4, roughRate: 6000, install: installLeanRiver,
		manySQL: sqlFile("many_river"), oneSQL: sqlFile("one_river"), command: runPeer,
	},
	{
		name: documented, label: "River as documented", share: 40, roughRate: 1000, install: installRiver, manySQL: sqlFile("many_river"),
		command: runPeer,
	},
	{
		name: dbosName, label: "DBOS Transact", share: 1, roughRate: 1500, install: installDBOS, manySQL: sqlFile("many_dbos"),
		oneSQL: sqlFile("one_dbos"), command: runPeer,
	},
}

func contenderNames() (names []string) {
	for _, c := range contenders {
		names = append(names, c.name)
	}
	return names
}

func contenderNamed(name string) *contender {
	return contenders[slices.Index(contenderNames(), name)]
}

const (
	shortWriteBack = "{table: orders, id: id, status: status, ref: reservation_id}"
	longWriteBack  = "UPDATE orders o SET status = c.status, reservation_id = c.provider_ref FROM changes c WHERE o.id = c.subject RETURNING c.key"
)

// relayCommand writes the trial's relay.yaml, which leaves every setting but concurrency alone.
func relayCommand(ctx context.Context, t *trial, databaseURL string, args ...string) (*exec.Cmd, error) {
	providers := max(t.seed.providers, 1)
	concurrency := max(1, t.concurrency/providers)
	extra := fmt.Sprintf("concurrency: %d\nwrite_back: %s\n", concurrency, cmp.Or(t.writeBack, shortWriteBack))
	if t.https {
		extra += fmt.Sprintf("tls: {ca_file: %q}", t.caFile)
	}
	config := "providers:\n"
	for i := range providers {
		config += t.provider.Block(simulator.Block{Name: "hotel" + strconv.Itoa(i), Lookup: t.lookup, Cancel: true, Extra: extra})
	}
	path := filepath.Join(t.lab.dir, "relay.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, fmt.Errorf("write relay.yaml: %w", err)
	}
	return command(ctx, t.lab.flags.Relay, databaseURL, append(args, "--config", path)...), nil
}

func installRelay(ctx context.Context, t *trial, pool *pgxpool.Pool) error {
	migrate, err := relayCommand(ctx, t, pool.Config().ConnString(), "migrate")
	if err != nil {
		return err
	}
	if output, err := migrate.CombinedOutput(); err != nil {
		return fmt.Errorf("run %s migrate: %w: %s", t.lab.flags.Relay, err, output)
	}
	return nil
}

func runRelay(ctx context.Context, t *trial, databaseURL string) (_ *exec.Cmd, err error) {
	if t.metricsAddr, err = freeAddr(ctx); err != nil {
		return nil, err
	}
	return relayCommand(ctx, t, databaseURL, "run", "--listen", "127.0.0.1:0", "--metrics-listen", t.metricsAddr)
}

func runPeer(ctx context.Context, t *trial, databaseURL string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	// As in the relay, since a plan made while a table is empty would go on scanning all of it.
	databaseURL += "&enable_seqscan=off&jit=off"
	return command(ctx, self, databaseURL, "peer", t.contender.name, t.provider.URL, "--ca-file="+t.caFile,
		"--workers", strconv.Itoa(t.tune.Workers), "--pool", strconv.Itoa(t.tune.Pool),
		"--cooldown", t.tune.Cooldown.String(), "--gogc", strconv.Itoa(t.tune.GOGC)), nil
}

func command(ctx context.Context, path, databaseURL string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...) //nolint:gosec // The user names the binary to measure.
	cmd.Env = append(os.Environ(), "DATABASE_URL="+databaseURL, "OUTBOX_DATABASE_URL="+databaseURL)
	return cmd
}
