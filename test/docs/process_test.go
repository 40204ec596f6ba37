package docs

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

func succeeds(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%q: %s", command.Args, output)
	return string(output)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(relaytest.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(giveUp), "gave up waiting until %s", what)
	}
}

type process struct {
	*exec.Cmd
	t       *testing.T
	logFile string
}

// background starts a command. The test's end kills it, with all that it has started.
func background(t *testing.T, command *exec.Cmd) process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	p := process{command, t, log.Name()}
	p.Stdout, p.Stderr, p.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		_ = p.Wait() // it was killed, or has been waited for
		if t.Failed() {
			t.Log(p.Args, p.output())
		}
	})
	return p
}

func (p process) output() string {
	output, err := os.ReadFile(p.logFile)
	require.NoError(p.t, err)
	return string(output)
}

// await returns what the pattern's group matches, once it has been printed.
func (p process) await(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, "it prints "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		return match != nil
	})
	return match[1]
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}
