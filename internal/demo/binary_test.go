package demo_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

const patience = 2 * time.Minute

func TestMain(m *testing.M) { relaytest.Main(m) }

// command runs the binary in an empty folder and a process group of its own, as a terminal would.
// It checks that nothing is left in the temporary directory.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary := relaytest.Binary(t)
	temp, err := os.MkdirTemp("", "demo") //nolint:usetesting // Postgres's account could not enter t.TempDir.
	require.NoError(t, err)
	require.NoError(t, os.Chmod(temp, 0o755))
	t.Cleanup(func() { assert.NoError(t, os.Remove(temp), "files were left behind") })

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "TMPDIR="+temp, "DATABASE_URL=not a URL", "OUTBOX_DATABASE_URL=not a URL", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// start returns what the command has printed by the line that has the given text, and a function
// that presses Ctrl-C and returns the rest.
func start(t *testing.T, cmd *exec.Cmd, until string) (printed string, interrupt func() string) {
	t.Helper()
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	output := bufio.NewReader(pipe)
	for !strings.Contains(printed, until) {
		line, err := output.ReadString('\n')
		printed += line
		require.NoError(t, err, printed)
	}
	return printed, func() string {
		require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
		rest, err := io.ReadAll(output)
		require.NoError(t, err)
		require.NoError(t, cmd.Wait(), string(rest))
		return string(rest)
	}
}

func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "no %s in:\n%s", pattern, text)
	return match[1]
}

func get(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, url)
	return string(body)
}

func TestOnceShowsEveryCaseAndAgreesWithTheLedgers(t *testing.T) {
	t.Parallel()
	output, err := command(t, "demo", "--once").CombinedOutput()
	require.NoError(t, err, string(output))
	for _, story := range []string{
		`order-2 +rolled back\s+calls +none\s+hotel +holds nothing`,
		`order-3 +PENDING -> UNKNOWN -> CONFIRMED\s.*create: confirmed\s+hotel +holds res_\d\n`,
		`order-4 +PENDING -> UNKNOWN -> CONFIRMED\s.*lookup: confirmed\s+airline +holds res_1\n`,
		`order-5 .*REJECTED`,
		`order-6 .*CONFIRMED -> CANCELLING -> CANCELLED\s.*\s+hotel +holds nothing`,
		`order-7 +PENDING -> UNKNOWN, in review`,
		`All 6 orders agree`,
	} {
		assert.Regexp(t, story, string(output))
	}
}

func TestWhatTheDemoOffersWorksAndCtrlCCleansUp(t *testing.T) {
	t.Parallel()
	printed, interrupt := start(t, command(t, "demo"), "Ctrl-C")
	assert.Contains(t, get(t, find(t, `Console +(\S+)`, printed)+"review"), "order-7")
	assert.Contains(t, get(t, find(t, `River UI +(\S+)`, printed)), "River")
	assert.Contains(t, get(t, find(t, `Metrics +(\S+)`, printed)), "outbox_ready 1")
	assert.Contains(t, get(t, find(t, `Taxi API +(\S+)`, printed)), "order-7")

	shell := func(line string) string {
		output, _ := exec.CommandContext(t.Context(), "sh", "-c", find(t, `(export .*)`, printed)+"\n"+line).CombinedOutput()
		return string(output)
	}
	require.Contains(t, shell(find(t, `(psql .*INSERT.*)`, printed)), "PENDING")
	for _, line := range []string{find(t, `(psql .*FROM orders.*)`, printed), `psql "$DATABASE_URL" -c "TABLE orders" | grep 'order-[89]\|order-1[0-9]'`} {
		require.Eventually(t, func() bool { return strings.Contains(shell(line), "CONFIRMED") }, patience, 200*time.Millisecond, line)
	}
	assert.Equal(t, "\nStopped. The demo's Postgres and its files are gone.\n", interrupt())
}

func TestCtrlCWhileStartingCleansUp(t *testing.T) {
	t.Parallel()
	_, interrupt := start(t, command(t, "demo"), "Starting")
	assert.Contains(t, interrupt(), "Stopped")
}

func TestTheDemoServesItsConsoleOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	output, err := command(t, "demo", "--listen", ":0").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "must be a loopback address")
}

func TestShopAndSimulatorServeARelayOfTheirOwn(t *testing.T) {
	t.Parallel()
	database := "--database-url=" + pgtest.NewDatabase(t)
	printed, stopSimulator := start(t, command(t, "simulator", "--listen", "127.0.0.1:0"), "ledger")
	simulatorURL := find(t, `(http://[\d.:]+)`, printed)
	config, err := filepath.Abs("relay.yaml")
	require.NoError(t, err)
	for _, args := range [][]string{{"shop", "--setup", database}, {"migrate", "--config", config, database}} {
		output, err := command(t, args...).CombinedOutput()
		require.NoError(t, err, string(output))
	}
	run := command(t, "run", "--config", config, "--listen=", database)
	run.Env = append(run.Env, "SIMULATOR_URL="+simulatorURL)
	_, stopRelay := start(t, run, "the relay is running")
	_, stopShop := start(t, command(t, "shop", "--every", "50ms", database), "Placing")

	for end := time.Now().Add(patience); !strings.Contains(get(t, simulatorURL+"/ledger"), `"state":"booked"`); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(end), "nothing was booked")
	}
	assert.Empty(t, stopShop())
	stopRelay()
	stopSimulator()
}
