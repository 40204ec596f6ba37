package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// worker is a contender's process.
type worker struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
	err   error
}

func startWorker(cmd *exec.Cmd, dir string) (*worker, error) {
	w := &worker{cmd: cmd, log: filepath.Join(dir, "worker.log"), ended: make(chan struct{})}
	log, err := os.Create(w.log)
	if err != nil {
		return nil, fmt.Errorf("create the worker's log: %w", err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the worker: %w", err)
	}
	go func() {
		w.err = cmd.Wait()
		close(w.ended)
	}()
	return w, nil
}

// stop lets the worker finish its bookkeeping. It can be called again, and on a nil worker.
func (w *worker) stop() error {
	if w == nil {
		return nil
	}
	_ = w.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	defer time.AfterFunc(time.Minute, func() { _ = w.cmd.Process.Kill() }).Stop()
	if <-w.ended; w.err != nil {
		return fmt.Errorf("the worker failed: %w\n%s", w.err, w.logTail())
	}
	return nil
}

func (w *worker) logTail() []byte {
	log, _ := os.ReadFile(w.log) // only ever an aid to another error
	return log[max(0, len(log)-3000):]
}

// cpu returns the seconds used so far. Like all that is read from /proc, it is zero without one.
func (w *worker) cpu() float64 {
	select {
	case <-w.ended:
		return (w.cmd.ProcessState.UserTime() + w.cmd.ProcessState.SystemTime()).Seconds()
	default:
		return treeCPU(w.cmd.Process.Pid)
	}
}

// memory returns the resident megabytes, now and at their peak.
func (w *worker) memory() (now, peak float64) {
	process, err := procfs.NewProc(w.cmd.Process.Pid)
	if err != nil {
		return 0, 0
	}
	status, _ := process.NewStatus()
	return float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6
}

// treeCPU returns the seconds used by a process and its children, living and dead.
func treeCPU(pid int) (seconds float64) {
	const ticksPerSecond = 100
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && (stat.PID == pid || stat.PPID == pid) {
			seconds += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		}
	}
	return seconds
}

func cpuModel() string {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
			return cpus[0].ModelName
		}
	}
	return "unknown model"
}

// usage is what has been consumed so far, in seconds and bytes.
type usage struct{ postgresCPU, providerCPU, wal, disk float64 }

func (t *trial) usage(ctx context.Context) (u usage, err error) {
	var own syscall.Rusage
	pidFile, readErr := os.ReadFile(filepath.Join(t.lab.server.DataDir(), "postmaster.pid"))
	firstLine, _, _ := strings.Cut(string(pidFile), "\n")
	pid, parseErr := strconv.Atoi(firstLine)
	queryErr := t.lab.admin.QueryRow(ctx, "SELECT pg_current_wal_insert_lsn() - '0/0', pg_database_size($1) - pg_database_size('template0')",
		t.database).Scan(&u.wal, &u.disk)
	if err := errors.Join(readErr, parseErr, queryErr, syscall.Getrusage(syscall.RUSAGE_SELF, &own)); err != nil {
		return u, fmt.Errorf("read resource usage: %w", err)
	}
	u.postgresCPU, u.providerCPU = treeCPU(pid), time.Duration(own.Utime.Nano()+own.Stime.Nano()).Seconds()
	return u, nil
}

func freeAddr(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("find a free port: %w", err)
	}
	return listener.Addr().String(), listener.Close()
}
