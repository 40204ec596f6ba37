// Package postgres runs a private, throwaway Postgres server on loopback, for the demo, tests and
// benchmarks. It uses the programs in $POSTGRES_BIN, else an installed server's, else a download.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const superuser = "postgres"

// Options change a server from Postgres's defaults. The zero value is a durable server.
type Options struct {
	// NoFsync trades durability against a power cut for speed. Crash still loses nothing.
	NoFsync bool
	// Settings are added to postgresql.conf.
	Settings map[string]string
}

// Server is a running Postgres. It and its files go away on Stop, or when this process dies.
type Server struct {
	dir, bin, password string
	port               uint16
	account            *syscall.Credential
	stop               func() error
}

// Start creates a cluster and returns once it accepts connections.
func Start(ctx context.Context, options Options) (*Server, error) {
	return start(ctx, options, newPassword(), func(s *Server) error {
		passwordFile := filepath.Join(s.dir, "password")
		if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
			return fmt.Errorf("write the password file: %w", err)
		}
		if err := s.own(passwordFile); err != nil {
			return err
		}
		return s.run(ctx, "initdb", "--pgdata", s.DataDir(), "--username", superuser, "--pwfile", passwordFile,
			"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync")
	})
}

// Standby starts a streaming standby of s, whose application_name is "standby".
func (s *Server) Standby(ctx context.Context, options Options) (*Server, error) {
	return s.clone(ctx, options, "--write-recovery-conf")
}

// Copy starts an independent server from a base backup of s, as a restore would.
func (s *Server) Copy(ctx context.Context, options Options) (*Server, error) {
	return s.clone(ctx, options)
}

func (s *Server) clone(ctx context.Context, options Options, flags ...string) (*Server, error) {
	return start(ctx, options, s.password, func(clone *Server) error {
		source := fmt.Sprintf("host=127.0.0.1 port=%d user=%s application_name=standby", s.port, superuser)
		return clone.run(ctx, "pg_basebackup",
			append(flags, "--pgdata", clone.DataDir(), "--dbname", source, "--checkpoint", "fast", "--no-sync")...)
	})
}

func start(ctx context.Context, options Options, password string, fill func(*Server) error) (_ *Server, err error) {
	s := &Server{password: password}
	if s.account, err = unprivileged(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "outbox-postgres-"); err != nil {
		return nil, fmt.Errorf("make a directory for Postgres: %w", err)
	}
	s.stop = func() error { return os.RemoveAll(s.dir) }
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Stop())
		}
	}()
	if err := s.own(s.dir); err != nil {
		return nil, err
	}
	if s.bin, err = findBinaries(s.dir); err != nil {
		return nil, err
	}
	if err := s.startReaper(); err != nil {
		return nil, err
	}
	if err := fill(s); err != nil {
		return nil, err
	}
	if s.port, err = freePort(); err != nil {
		return nil, err
	}
	if err := s.configure(options); err != nil {
		return nil, err
	}
	if err := s.Restart(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// startReaper starts the process that cleans up once its input closes. That happens on Stop, and
// also when this process is killed, which no deferred call would survive.
func (s *Server) startReaper() error {
	const script = `read -r _; "$1/pg_ctl" stop --pgdata "$2/data" --mode immediate; rm -rf "$2" || { sleep 2; rm -rf "$2"; }`
	reaper := s.command(context.Background(), "/bin/sh", "-c", script, "reaper", s.bin, s.dir)
	input, err := reaper.StdinPipe()
	if err == nil {
		err = reaper.Start()
	}
	if err != nil {
		return fmt.Errorf("start the clean-up process: %w", err)
	}
	s.stop = sync.OnceValue(func() error {
		// An unpacked download belongs to this account, which the reaper's may not be.
		waitErr := errors.Join(input.Close(), reaper.Wait())
		if err := os.RemoveAll(s.dir); err != nil {
			return fmt.Errorf("remove Postgres's files: %w", errors.Join(err, waitErr))
		}
		return nil
	})
	return nil
}

func (s *Server) configure(options Options) error {
	settings := map[string]string{
		"listen_addresses": "127.0.0.1", "port": strconv.Itoa(int(s.port)),
		"unix_socket_directories": "", "fsync": strconv.FormatBool(!options.NoFsync),
	}
	maps.Copy(settings, options.Settings)
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&lines, "%s = '%s'\n", name, strings.ReplaceAll(settings[name], "'", "''"))
	}
	file, err := os.OpenFile(filepath.Join(s.DataDir(), "postgresql.conf"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return fmt.Errorf("open postgresql.conf: %w", err)
	}
	_, err = io.WriteString(file, lines.String())
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("write postgresql.conf: %w", err)
	}
	return nil
}

// Stop ends the server and removes its files. It can be called more than once.
func (s *Server) Stop() error { return s.stop() }

// Crash stops the server at once, with no checkpoint, so that Restart has to recover.
func (s *Server) Crash(ctx context.Context) error {
	return s.run(ctx, "pg_ctl", "stop", "--pgdata", s.DataDir(), "--mode", "immediate")
}

// Restart starts a crashed server on the same port, and returns once it accepts connections.
func (s *Server) Restart(ctx context.Context) error {
	// Interrupting pg_ctl would leave a server that has no pid file yet for the reaper to find.
	err := s.run(context.WithoutCancel(ctx), "pg_ctl", "start", "--pgdata", s.DataDir(), "--log", s.LogFile(), "--timeout", "120")
	if err != nil {
		log, _ := os.ReadFile(s.LogFile()) // there is none if the server never ran
		return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-2000):])
	}
	return nil
}

// Promote turns a standby into a primary.
func (s *Server) Promote(ctx context.Context) error {
	return s.run(ctx, "pg_ctl", "promote", "--pgdata", s.DataDir())
}

// URL returns the superuser's connection string for a database. "postgres" exists from the start.
func (s *Server) URL(database string) string {
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, s.password),
		Host: s.Addr(), Path: "/" + database, RawQuery: "sslmode=disable",
	}
	return address.String()
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return "127.0.0.1:" + strconv.Itoa(int(s.port)) }

// BinDir returns the directory of the server's programs, such as pg_dump.
func (s *Server) BinDir() string { return s.bin }

// DataDir returns the cluster's directory.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// LogFile returns the path of the server's log.
func (s *Server) LogFile() string { return filepath.Join(s.dir, "log") }

func (s *Server) run(ctx context.Context, program string, args ...string) error {
	if output, err := s.command(ctx, filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("run %s: %w: %s", program, errors.Join(ctx.Err(), err), output)
	}
	return nil
}

// command runs in a process group of its own, out of reach of the terminal's Ctrl-C, and without
// the PG* variables that describe the user's own server.
func (s *Server) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...) //nolint:gosec // The programs are Postgres's own.
	cmd.Dir = s.dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PG") })
	cmd.Env = append(cmd.Env, "LC_ALL=C", "HOME="+s.dir, "PGPASSWORD="+s.password)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.account}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (s *Server) own(path string) error {
	if s.account == nil {
		return nil
	}
	if err := os.Chown(path, int(s.account.Uid), int(s.account.Gid)); err != nil {
		return fmt.Errorf("hand Postgres its files: %w", err)
	}
	return nil
}

func newPassword() string { return rand.Text() }

// freePort picks below the range of outgoing connections, one of which could otherwise take the
// port while the server is down.
func freePort() (port uint16, err error) {
	for range 100 {
		port = 10000 + mathrand.N[uint16](22000)
		var listener *net.TCPListener
		if listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)}); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}
