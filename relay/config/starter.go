package config

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"
)

const (
	starterHead = `# docs/providers.md leads from an API's documentation to a working file, and docs/configuration.md
# lists every setting. "outbox-relay check" validates the file.
`
	starterTail = `
    # Writes each status into the service's own table. The column id holds the reservation's key or subject.
    # write_back: {table: orders, id: id, status: status, ref: reservation_id}
`
)

//go:embed starters/*.yaml
var starters embed.FS

// Starter returns a commented file to begin with: for a preset or, if that is empty, for any API.
func Starter(preset string) ([]byte, error) {
	body, err := starters.ReadFile("starters/" + cmp.Or(preset, "custom") + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("%q is not a preset: use one of %s", preset, strings.Join(Presets(), ", "))
	}
	return slices.Concat([]byte(starterHead), body, []byte(starterTail)), nil
}
