package relaytest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	binaryDir string
	binary    = sync.OnceValues(build)
)

// Binary returns the path of outbox-relay, which is built once for all of a package's tests.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	require.NoError(t, err)
	return path
}

func build() (path string, err error) {
	if binaryDir, err = os.MkdirTemp("", "relaytest"); err != nil {
		return "", fmt.Errorf("make a directory for the binary: %w", err)
	}
	path = filepath.Join(binaryDir, "outbox-relay")
	// Built as the tests were, it needs no package compiled again. Without symbols it links faster.
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	output, err := exec.CommandContext(context.Background(), "go", "build", fmt.Sprint("-race=", race), //nolint:gosec // our own arguments
		"-buildvcs=false", "-ldflags=-s -w", "-o", path, "github.com/outbox-relay/outbox-relay/cmd/outbox-relay").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build outbox-relay: %w\n%s", err, output)
	}
	return path, nil
}

// Command returns outbox-relay with some arguments, in a new directory that holds YAML as
// relay.yaml. It logs in at RelayURL, and whatever it serves is on a free port.
func (w *World) Command(args ...string) *exec.Cmd {
	w.t.Helper()
	cmd := exec.CommandContext(context.Background(), Binary(w.t), args...) //nolint:gosec // the test's own arguments
	cmd.Dir = w.t.TempDir()
	require.NoError(w.t, os.WriteFile(filepath.Join(cmd.Dir, "relay.yaml"), []byte(w.YAML()), 0o600))
	cmd.Env = []string{
		"OUTBOX_DATABASE_URL=" + w.RelayURL, "OUTBOX_LISTEN=127.0.0.1:0", "OUTBOX_METRICS_LISTEN=127.0.0.1:0",
		"GORACE=atexit_sleep_ms=0",
	}
	cmd.Env = append(cmd.Env, w.Env...)
	return cmd
}

// Process is a replica that runs as "outbox-relay run".
type Process struct {
	// ID names it in outbox.replicas and to River.
	ID string

	w       *World
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
}

var runningLine = regexp.MustCompile(`the relay is running.*"replica": ?"([^"]+)"`)

// StartProcess runs the real binary with some more flags, and waits until it works.
func (w *World) StartProcess(flags ...string) *Process {
	w.t.Helper()
	p := &Process{w: w, cmd: w.Command(append([]string{"run"}, flags...)...), exited: make(chan struct{})}
	p.logFile = filepath.Join(p.cmd.Dir, "log")
	log, err := os.Create(p.logFile)
	require.NoError(w.t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	require.NoError(w.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Wait gives the exit code
		close(p.exited)
	}()
	w.t.Cleanup(func() {
		p.Kill()
		assert.NotContains(w.t, p.Log(), "DATA RACE")
		if lines := strings.Split(p.Log(), "\n"); w.t.Failed() {
			w.t.Log(strings.Join(lines[max(0, len(lines)-logLinesShown):], "\n"))
		}
	})

	w.Await("the process is running", func() bool {
		require.False(w.t, p.hasExited(), "the process has exited")
		if match := runningLine.FindStringSubmatch(p.Log()); match != nil {
			p.ID = match[1]
		}
		return p.ID != ""
	})
	return p
}

// Log returns all that the process has written.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logFile)
	require.NoError(p.w.t, err)
	return string(text)
}

// Signal sends a signal, such as SIGCONT or SIGTERM.
func (p *Process) Signal(signal syscall.Signal) {
	p.w.t.Helper()
	require.NoError(p.w.t, p.cmd.Process.Signal(signal))
}

// Freeze sends SIGSTOP. It returns when every thread has stopped, which on a busy machine takes a while.
func (p *Process) Freeze() {
	p.w.t.Helper()
	p.Signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(p.w.t, err)
}

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited
	<-p.exited
}

// Wait returns the exit code once the process has exited.
func (p *Process) Wait() int {
	p.w.t.Helper()
	p.w.Await("the process has exited", p.hasExited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
