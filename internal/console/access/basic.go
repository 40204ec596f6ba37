package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type account struct {
	hash     []byte
	operator bool
}

type passwords struct {
	accounts map[string]account
	decoy    []byte // checked for an unknown name, which then takes as long as a known one

	// bcrypt is slow on purpose. One check runs at a time, so that guesses cannot starve the relay,
	// and a right password is remembered, as a salted digest, so that pages stay quick.
	checking chan struct{}
	salt     string
	accepted sync.Map
}

func newBasic(path string, operators []string, log *zap.Logger, refuse Refuse) (identifier, error) {
	p, err := readHtpasswd(path)
	if err != nil {
		return nil, err
	}
	for _, name := range operators {
		name = strings.TrimSpace(name)
		account, ok := p.accounts[name]
		if !ok {
			return nil, fmt.Errorf("--console-operators names %q, who is not in %s", name, path)
		}
		account.operator = true
		p.accounts[name] = account
	}

	return func(w http.ResponseWriter, r *http.Request) (User, bool) {
		if name, password, given := r.BasicAuth(); given {
			if p.check(r.Context(), name, password) {
				return User{Name: name, Operator: p.accounts[name].operator}, true
			}
			// The name is left out, since people type their password there.
			log.Warn("console sign-in failed", zap.String("from", r.RemoteAddr))
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="outbox-relay", charset="UTF-8"`)
		refuse(w, r, http.StatusUnauthorized, "Sign in with your name and password.")
		return User{}, false
	}, nil
}

func readHtpasswd(path string) (*passwords, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("read --console-htpasswd: %w", err)
	}
	p := &passwords{accounts: map[string]account{}, checking: make(chan struct{}, 1), salt: rand.Text()}
	for i, line := range strings.Split(string(data), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		name, hash, _ := strings.Cut(line, ":")
		if _, err := bcrypt.Cost([]byte(hash)); err != nil || name == "" {
			return nil, fmt.Errorf(`%s:%d: expected a name, ":" and a bcrypt hash, as "htpasswd -nB NAME" prints`, path, i+1)
		}
		if _, seen := p.accounts[name]; seen {
			return nil, fmt.Errorf("%s:%d: %q appears twice: keep one line", path, i+1, name)
		}
		p.accounts[name], p.decoy = account{hash: []byte(hash)}, []byte(hash)
	}
	if len(p.accounts) == 0 {
		return nil, fmt.Errorf(`%s has no users: add a line from "htpasswd -nB NAME"`, path)
	}
	return p, nil
}

func (p *passwords) check(ctx context.Context, name, password string) bool {
	digest := sha256.Sum256([]byte(p.salt + password))
	if accepted, _ := p.accepted.Load(name); accepted == digest {
		return true
	}
	select {
	case p.checking <- struct{}{}:
		defer func() { <-p.checking }()
	case <-ctx.Done():
		return false
	}
	account, known := p.accounts[name]
	if !known {
		account.hash = p.decoy
	}
	if bcrypt.CompareHashAndPassword(account.hash, []byte(password)) != nil || !known {
		return false
	}
	p.accepted.Store(name, digest)
	return true
}
