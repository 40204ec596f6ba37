package postgres

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	embedded "github.com/fergusstrange/embedded-postgres"
)

// findBinaries returns the directory of a Postgres server's programs. Where none is installed, it
// unpacks one under dir.
func findBinaries(dir string) (string, error) {
	if chosen := os.Getenv("POSTGRES_BIN"); chosen != "" {
		if !hasServer(chosen) {
			return "", fmt.Errorf("POSTGRES_BIN is %q, which lacks postgres, initdb or pg_ctl: name the server's bin directory, or unset it", chosen)
		}
		return filepath.Abs(chosen)
	}
	for _, bin := range installed() {
		if hasServer(bin) {
			return bin, nil
		}
	}
	return download(dir)
}

// installed lists where a server may be: on PATH, then where packages put it, newest first.
func installed() []string {
	var dirs []string
	if onPath, err := exec.LookPath("postgres"); err == nil {
		if target, err := filepath.EvalSymlinks(onPath); err == nil {
			dirs = append(dirs, filepath.Dir(target))
		}
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin",
		"/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin",
	} {
		matches, _ := filepath.Glob(pattern)                                                                         // fails only on a malformed pattern
		matches = slices.DeleteFunc(matches, func(bin string) bool { return filepath.Ext(filepath.Dir(bin)) != "" }) // 9.x
		slices.SortFunc(matches, func(a, b string) int { return cmp.Compare(b, a) })
		dirs = append(dirs, matches...)
	}
	return dirs
}

func hasServer(bin string) bool {
	for _, program := range []string{"postgres", "initdb", "pg_ctl"} {
		if _, err := exec.LookPath(filepath.Join(bin, program)); err != nil {
			return false
		}
	}
	return true
}

// download unpacks embedded-postgres's build. The library fetches only on the way to starting a
// server of its own, which it cannot do as root, so what counts is whether the programs arrived.
func download(dir string) (string, error) {
	port, err := freePort()
	if err != nil {
		return "", err
	}
	unpacked := filepath.Join(dir, "embedded")
	server := embedded.NewDatabase(embedded.DefaultConfig().
		BinariesPath(unpacked).RuntimePath(filepath.Join(dir, "trial")).
		Port(uint32(port)).Password(newPassword()).Logger(io.Discard))
	if err = server.Start(); err == nil {
		err = server.Stop()
	}
	bin := filepath.Join(unpacked, "bin")
	if !hasServer(bin) {
		return "", fmt.Errorf("no Postgres server is installed, and downloading one failed; install PostgreSQL or set POSTGRES_BIN: %w", err)
	}
	return bin, nil
}

// unprivileged returns the account to run the server as, since Postgres refuses to run as root.
// It is nil when this process's own account will do.
func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("find an account other than root to run Postgres: %w", err)
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	if err := cmp.Or(uidErr, gidErr); err != nil {
		return nil, fmt.Errorf("read the ids of account nobody: %w", err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}
