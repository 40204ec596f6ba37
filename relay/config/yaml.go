package config

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxNodes   = 200_000 // with each alias counted in full
	maxNesting = 64
)

// parseYAML returns a file's one document, with aliases and merge keys replaced by what they stand for.
func parseYAML(data []byte) (ast.Node, error) {
	if len(data) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || !utf8.Valid(data) || slices.Contains(data, 0) {
		return nil, errors.New("the file is not UTF-8 text: save it as UTF-8")
	}
	tokens := lexer.Tokenize(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	if err := checkNesting(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, err
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil || d.Body.Type() == ast.DirectiveType })
	switch len(documents) {
	case 0:
		return nil, nil
	case 1:
		return (&expander{anchors: map[string]anchor{}}).expand(documents[0].Body)
	}
	return nil, faultf(documents[1].Body, "a second document starts here: put all providers in one")
}

// checkNesting runs before the parser, whose memory grows with the square of the depth.
func checkNesting(tokens token.Tokens) error {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		if dashes++; t.Type != token.SequenceEntryType && t.Type != token.MappingKeyType {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		default:
		}
		if brackets > maxNesting || dashes > maxNesting {
			return faultf(ast.String(t), "the file is nested more than %d deep", maxNesting)
		}
	}
	return nil
}

type expander struct {
	anchors map[string]anchor
	nodes   int
}

type anchor struct {
	value ast.Node
	nodes int
}

func (x *expander) expand(node ast.Node) (_ ast.Node, err error) {
	if x.nodes++; x.nodes > maxNodes {
		return nil, faultf(node, "the file has more than %d values", maxNodes)
	}
	switch n := node.(type) {
	case *ast.AnchorNode:
		before := x.nodes
		node, err = x.expand(n.Value)
		x.anchors[n.Name.GetToken().Value] = anchor{node, x.nodes - before}
	case *ast.AliasNode:
		target, ok := x.anchors[n.Value.GetToken().Value]
		if !ok {
			return nil, faultf(n, "the alias has no anchor above it; put quotes around a value that starts with *")
		}
		if node, x.nodes = target.value, x.nodes+target.nodes; x.nodes > maxNodes {
			err = faultf(n, "the file has more than %d values", maxNodes)
		}
	case *ast.TagNode:
		return nil, faultf(n, "YAML tags are not used here: put quotes around a value that starts with !")
	case *ast.SequenceNode:
		for i := 0; i < len(n.Values) && err == nil; i++ {
			n.Values[i], err = x.expand(n.Values[i])
		}
	case *ast.MappingNode:
		err = x.expandMapping(n)
	}
	return node, err
}

func (x *expander) expandMapping(mapping *ast.MappingNode) (err error) {
	var inherited []ast.Node
	for _, field := range mapping.Values {
		if field.Value, err = x.expand(field.Value); err != nil {
			return err
		}
		if list, ok := field.Value.(*ast.SequenceNode); ok && field.Key.IsMergeKey() {
			inherited = append(inherited, list.Values...)
		} else if field.Key.IsMergeKey() {
			inherited = append(inherited, field.Value)
		} else if field.Key.Type() != ast.StringType {
			field.Key = ast.String(field.Key.GetToken()) // The library skips a struct that has a key such as 404.
		}
	}
	mapping.Values = slices.DeleteFunc(mapping.Values, func(field *ast.MappingValueNode) bool { return field.Key.IsMergeKey() })
	for _, node := range inherited {
		from, ok := node.(*ast.MappingNode)
		if !ok {
			return faultf(node, "<< takes a mapping")
		}
		for _, field := range from.Values {
			if find(mapping, nameOf(field)) == nil {
				mapping.Values = append(mapping.Values, field)
			}
		}
	}
	return nil
}

func nameOf(field *ast.MappingValueNode) string { return field.Key.GetToken().Value }

// find returns a field of a mapping, or nil.
func find(node ast.Node, name string) *ast.MappingValueNode {
	if mapping, ok := node.(*ast.MappingNode); ok {
		for _, field := range mapping.Values {
			if nameOf(field) == name {
				return field
			}
		}
	}
	return nil
}
