//go:build monitoring

package monitoring

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

// start runs a program until the test ends, and returns what the pattern captures in its output.
func start(t *testing.T, pattern, program string, args ...string) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdout, command.Stderr = log, log
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = relaytest.Patience
	require.NoError(t, command.Start())
	t.Cleanup(func() { assert.ErrorIs(t, command.Wait(), context.Canceled, "%s should stop cleanly", program) })

	var match []string
	eventually(t, func(t *assert.CollectT) {
		output, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(output))
		require.NotNil(t, match, "%s", output)
	})
	return match[1]
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, relaytest.Patience, 200*time.Millisecond)
}

type prometheus struct{ address string }

func startPrometheus(t *testing.T, target, rules string) prometheus {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), []byte(rules), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [alerts.yml]
scrape_configs: [{job_name: demo, static_configs: [{targets: ["`+target+`"]}]}]`), 0o600))
	return prometheus{start(t, `msg="Listening on".* address=(\S+)\s`, "prometheus", "--web.listen-address=127.0.0.1:0",
		"--config.file="+filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path="+filepath.Join(dir, "data"))}
}

type sample struct {
	Metric map[string]string
	Value  [2]json.RawMessage // the time, and the number as a string
}

func (p prometheus) query(ctx context.Context, t require.TestingT, expression string) []sample {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+"/api/v1/query?query="+url.QueryEscape(expression), nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []sample }
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	require.Empty(t, answer.Error, expression)
	return answer.Data.Result
}
