package expr

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // Some providers sign with it.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	rereadAfter = time.Second
	maxFileSize = 1 << 20
)

// Sources is the environment variables and files that one provider reads.
type Sources struct {
	dir   string
	env   map[string]string
	files map[string]*WatchedFile
}

func (s *Sources) variable(name string) (string, error) {
	value := strings.TrimSpace(os.Getenv(name))
	if value == "" {
		return "", fmt.Errorf("the environment variable %s is not set, or is empty", name)
	}
	s.env[name] = value
	return value, nil
}

// Watch reads a file, which must exist now.
func (s *Sources) Watch(name string) (*WatchedFile, error) {
	if file, ok := s.files[name]; ok {
		return file, nil
	}
	file := &WatchedFile{path: name}
	if !filepath.IsAbs(name) {
		file.path = filepath.Join(s.dir, name)
	}
	if err := file.read(); err != nil {
		return nil, err
	}
	s.files[name] = file
	return file, nil
}

// WatchedFile is a secret on disk that may be replaced while the relay runs.
type WatchedFile struct {
	path   string
	mu     sync.Mutex
	text   string
	readAt time.Time
}

// Text returns the file's content as of at most a second ago, without space around it.
func (f *WatchedFile) Text() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) > rereadAfter {
		_ = f.read() // In the middle of a rotation the file can be missing or empty: keep the last value.
	}
	return f.text
}

func (f *WatchedFile) read() error {
	f.readAt = time.Now()
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return err
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), byteOrderMark))
	if text == "" || len(data) > maxFileSize {
		return fmt.Errorf("the file %s is empty, or larger than 1 MiB", f.path)
	}
	f.text = text
	return nil
}

// signingFunctions declares hex(bytes), and sha256(data) and hmac_sha256(key, data) with their kin.
func signingFunctions() []cel.EnvOption {
	options := []cel.EnvOption{cel.Function("hex", cel.Overload("hex_bytes", []*cel.Type{cel.BytesType}, cel.StringType,
		cel.UnaryBinding(func(data ref.Val) ref.Val { return types.String(hex.EncodeToString(data.(types.Bytes))) })))}
	for name, newHash := range map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New} {
		options = append(options,
			cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.BytesType,
				cel.UnaryBinding(func(data ref.Val) ref.Val { return digest(newHash(), data) }))),
			cel.Function("hmac_"+name, cel.Overload("hmac_"+name, []*cel.Type{cel.DynType, cel.DynType}, cel.BytesType,
				cel.BinaryBinding(func(key, data ref.Val) ref.Val {
					secret, ok := key.ConvertToType(types.BytesType).(types.Bytes)
					if !ok {
						return types.NewErr("a key must be a string or bytes")
					}
					return digest(hmac.New(newHash, secret), data)
				}))))
	}
	return options
}

func digest(h hash.Hash, value ref.Val) ref.Val {
	data, ok := value.ConvertToType(types.BytesType).(types.Bytes)
	if !ok {
		return types.NewErr("only a string or bytes can be hashed")
	}
	h.Write(data)
	return types.Bytes(h.Sum(nil))
}
