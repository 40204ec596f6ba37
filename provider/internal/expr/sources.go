package expr

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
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
