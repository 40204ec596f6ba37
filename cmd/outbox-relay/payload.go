package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// samplePayload is JSON from the command line or, after an @, from a file.
type samplePayload string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *samplePayload) UnmarshalText(text []byte) (err error) {
	if path, isFile := strings.CutPrefix(string(text), "@"); isFile {
		if text, err = os.ReadFile(path); err != nil {
			return err
		}
	}
	var payload json.RawMessage
	text, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), text)
	if err := cmp.Or(err, json.Unmarshal(text, &payload)); err != nil {
		return fmt.Errorf(`expected JSON such as '{"room": "12"}', or @FILE: %w`, err)
	}
	*p = samplePayload(payload)
	return nil
}
