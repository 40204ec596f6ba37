package simulator

import (
	"cmp"
	_ "embed"
	"strings"
	"text/template"
	"time"
)

// Block chooses what a relay.yaml says about the simulator.
type Block struct {
	Name           string        // default: hotel
	BaseURL        string        // default: the simulator's own; set it to go through a proxy
	Lookup, Cancel bool          // whether the relay is told of these operations
	MaxLag         time.Duration // default: unknown
	Window         time.Duration // default: Config.KeyTTL, else 24 hours
	Timeout        time.Duration // of each call; default: the relay's
	// Extra holds more of the provider's settings, unindented, such as "concurrency: 8".
	Extra string
}

//go:embed block.yaml.tmpl
var blockText string

var blockTemplate = template.Must(template.New("block").Parse(blockText))

// Block renders the simulator's entry under "providers:", indented to stand there.
func (s *Simulator) Block(block Block) string {
	config := s.config.Load()
	block.Name = cmp.Or(block.Name, "hotel")
	block.BaseURL = cmp.Or(block.BaseURL, s.URL)
	block.Window = cmp.Or(block.Window, config.KeyTTL, 24*time.Hour)
	var text strings.Builder
	if err := blockTemplate.Execute(&text, struct {
		Block
		*Config
	}{block, config}); err != nil {
		panic(err) // the template and its data are both ours
	}
	for line := range strings.Lines(block.Extra) {
		text.WriteString("    " + strings.TrimSuffix(line, "\n") + "\n")
	}
	return text.String()
}

// RelayYAML renders a whole relay.yaml with the simulator as its only provider.
func (s *Simulator) RelayYAML(block Block) string { return "providers:\n" + s.Block(block) }
