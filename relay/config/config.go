// Package config reads relay.yaml into the routes that a relay works.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/outbox-relay/outbox-relay/relay"
)

const (
	maxFileSize   = 1 << 20
	maxNameLength = 48
)

var validName = regexp.MustCompile(`^[a-z0-9]+([_-][a-z0-9]+)*$`)

// File is the content of relay.yaml.
type File struct {
	// The remote APIs, by the name that outbox.enqueue is given.
	Providers map[string]Provider `yaml:"providers" jsonschema:"required"`
}

// Load reads a file and the secrets that it names. The routes are sorted by name.
// An error gives the file, the line and the cause.
func Load(path string) ([]relay.Route, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is Load for a file that has been read. Relative paths in it start at filename's directory.
func Parse(filename string, data []byte) ([]relay.Route, error) {
	entries, err := parse(filename, data)
	if err != nil {
		return nil, err
	}
	routes := make([]relay.Route, len(entries))
	for i, e := range entries {
		if routes[i], err = e.settings.route(filepath.Dir(filename)); err != nil {
			return nil, e.locate(err)
		}
		routes[i].Name = e.name
		if e.settings.WriteBack != nil {
			routes[i].WriteBack.Source = e.position([]string{"write_back"})
		}
	}
	return routes, nil
}

// Names returns the sorted names of a file's providers. It needs none of the secrets.
func Names(path string) ([]string, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	entries, err := parse(path, data)
	var names []string
	for _, e := range entries {
		names = append(names, e.name)
	}
	return names, err
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration (outbox-relay init writes one): %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	return data, nil
}

// entry is one provider of a file.
type entry struct {
	filename, name string
	written        *ast.MappingValueNode // without its preset
	settings       Provider
}

func parse(filename string, data []byte) (entries []entry, err error) {
	defer func() {
		// The library's own text quotes the lines around the fault, which may hold a secret.
		if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
			err = fmt.Errorf("%s:%d: %s", filename, fault.GetToken().Position.Line, explain(fault))
		} else if err != nil {
			err = fmt.Errorf("%s:1: %w", filename, err)
		}
		if before, _, found := strings.Cut(string(data), "\u00a0"); found && err != nil {
			err = fmt.Errorf("%w (line %d has a no-break space, which YAML does not read as a space)", err, strings.Count(before, "\n")+1)
		}
	}()
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	providers, err := providersOf(root)
	if err != nil {
		return nil, err
	}
	for _, written := range providers.Values {
		e := entry{filename: filename, name: nameOf(written), written: written}
		if len(e.name) > maxNameLength || !validName.MatchString(e.name) {
			return nil, faultf(written.Key, `%q is not a provider name: use up to %d lower-case letters and digits, with single "-" or "_" between them`, e.name, maxNameLength)
		}
		settings, err := withPreset(written)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(checkCredentials(settings, false), yaml.NodeToValue(settings, &e.settings, yaml.Strict())); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

func providersOf(root ast.Node) (*ast.MappingNode, error) {
	if top, ok := root.(*ast.MappingNode); ok {
		for _, field := range top.Values {
			// As in a Compose file, x- fields are a place for anchors.
			if name := nameOf(field); name != "providers" && !strings.HasPrefix(name, "x-") {
				return nil, faultf(field.Key, "unknown field %q: the file starts with providers", name)
			}
		}
	}
	if field := find(root, "providers"); field != nil {
		if providers, ok := field.Value.(*ast.MappingNode); ok && len(providers.Values) > 0 {
			return providers, nil
		}
	}
	return nil, errors.New("there are no providers: write each under providers, by its name (outbox-relay init writes an example)")
}

// checkCredentials refuses one that was left blank, as a tool that fills in variables leaves an unset one.
func checkCredentials(node ast.Node, required bool) error {
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		return nil
	}
	for _, field := range mapping.Values {
		name := nameOf(field)
		if required && field.Value.Type() == ast.NullType && name != "password" {
			return faultf(field.Key, "%s has no value: give it one, or remove it", name)
		}
		if name == "json" || name == "form" {
			continue
		}
		if err := checkCredentials(field.Value, required || name == "auth" || name == "headers" || name == "tls"); err != nil {
			return err
		}
	}
	return nil
}
