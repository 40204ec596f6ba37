package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/faultproxy"
)

// replica is one place where the real binary runs, with the part of a supervisor played here.
type replica struct {
	binary, dir, name, databaseURL string
	proxy                          *faultproxy.Proxy // its own way to the database

	starting atomic.Bool

	mu      sync.Mutex // held throughout each fault that needs the process to itself
	starts  int
	process *os.Process
	exited  chan struct{}
}

func (r *replica) logFile() string {
	return filepath.Join(r.dir, fmt.Sprintf("%s-%03d.log", r.name, r.starts))
}

// start tries until a process works, since one exits if it cannot reach the database.
func (r *replica) start(ctx context.Context) error {
	r.starting.Store(true)
	defer r.starting.Store(false)
	for {
		if err := r.spawn(ctx); err != nil {
			return fmt.Errorf("start %s: %w", r.name, err)
		}
		for !r.hasExited() {
			if log, _ := os.ReadFile(r.logFile()); bytes.Contains(log, []byte("the relay is running")) {
				return nil
			}
			time.Sleep(20 * time.Millisecond)
		}
		if err := r.checkLog(); err != nil {
			return err
		}
		if !sleep(ctx, 500*time.Millisecond) {
			return fmt.Errorf("%s never started: see %s", r.name, r.logFile())
		}
	}
}

func (r *replica) spawn(ctx context.Context) error {
	r.starts++
	log, err := os.Create(r.logFile())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, r.binary, "run")
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, log, log
	cmd.Env = []string{"OUTBOX_DATABASE_URL=" + r.databaseURL, "OUTBOX_LISTEN=", "GORACE=atexit_sleep_ms=0"}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	r.process, r.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // a failure is expected of one that is killed, or that stops while the database is away
		close(exited)
	}()
	return nil
}

func (r *replica) hasExited() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}

func (r *replica) checkLog() error {
	log, err := os.ReadFile(r.logFile())
	if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("panic")) {
		return fmt.Errorf("%s has a panic or a data race", r.logFile())
	}
	return err
}

func (r *replica) signal(signal syscall.Signal) error {
	if err := r.process.Signal(signal); err != nil {
		return fmt.Errorf("%s has exited by itself (see %s): %w", r.name, r.logFile(), err)
	}
	return nil
}

func (r *replica) stop(signal syscall.Signal) error {
	if err := r.signal(signal); err != nil {
		return err
	}
	select {
	case <-r.exited:
		return r.checkLog()
	case <-time.After(faultPatience):
		return fmt.Errorf("%s does not stop on %q: see %s", r.name, signal, r.logFile())
	}
}

func (r *replica) restart(ctx context.Context, signal syscall.Signal, down time.Duration) error {
	if err := r.stop(signal); err != nil {
		return err
	}
	time.Sleep(down)
	return r.start(ctx)
}

func (r *replica) freeze(spell time.Duration) error {
	err := r.signal(syscall.SIGSTOP)
	time.Sleep(spell)
	return errors.Join(err, r.signal(syscall.SIGCONT))
}
