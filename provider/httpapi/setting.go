package httpapi

import (
	"fmt"
	"strings"
)

// SettingError says which setting is wrong.
type SettingError struct {
	// Path leads to the setting by field names and list positions.
	Path []string
	Err  error
}

func (e *SettingError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Err.Error() }
func (e *SettingError) Unwrap() error { return e.Err }

// setting is the path to a setting.
type setting []string

func (s setting) at(names ...string) setting { return append(s[:len(s):len(s)], names...) }

func (s setting) errorf(format string, args ...any) error {
	return &SettingError{Path: s, Err: fmt.Errorf(format, args...)}
}

func (s setting) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &SettingError{Path: s, Err: err}
}
