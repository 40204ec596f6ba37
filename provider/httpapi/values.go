package httpapi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/tidwall/gjson"
)

// NodeError says which node of a YAML file is wrong.
func NodeError(node ast.Node, err error) error {
	return &yaml.SyntaxError{Message: err.Error(), Token: node.GetToken()}
}

// Text is a template or an expression. It is read as it was written: 007 and 1.10 stay as they are.
type Text string

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (t *Text) UnmarshalYAML(node ast.Node) error {
	switch n := node.(type) {
	case *ast.LiteralNode:
		*t = Text(n.Value.Value)
	case *ast.StringNode:
		*t = Text(n.Value)
	case ast.ScalarNode:
		*t = Text(n.GetToken().Value)
	default:
		return NodeError(node, errors.New("expected text; put it in quotes if it starts with { or ["))
	}
	return nil
}

// Duration is a positive length of time, written as 500ms, 10s, 5m, 24h or 7d.
type Duration time.Duration

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (d *Duration) UnmarshalYAML(node ast.Node) error {
	const tenYears = 3650
	text := node.GetToken().Value
	parsed, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days int
		days, err = strconv.Atoi(count)
		parsed = time.Duration(min(max(days, 0), tenYears+1)) * 24 * time.Hour
	}
	if err != nil || parsed < time.Millisecond || parsed > tenYears*24*time.Hour {
		return NodeError(node, fmt.Errorf("%q is not a time from 1ms to %dd: write it like 500ms, 10s, 5m, 24h or 7d", text, tenYears))
	}
	*d = Duration(parsed)
	return nil
}

// Lag is a Duration, or zero, which is written as "unknown".
type Lag Duration

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (l *Lag) UnmarshalYAML(node ast.Node) error {
	if node.GetToken().Value == "unknown" {
		*l = 0
		return nil
	}
	return (*Duration)(l).UnmarshalYAML(node)
}

// Tree is a JSON value whose strings are templates.
type Tree struct {
	kind     treeKind
	text     Text
	names    []string // of an object's children
	children []*Tree
}

type treeKind int

const (
	treeLiteral treeKind = iota // a number, true, false or null
	treeTemplate
	treeList
	treeObject
)

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (t *Tree) UnmarshalYAML(node ast.Node) error {
	var children []ast.Node
	switch n := node.(type) {
	case *ast.MappingNode:
		t.kind = treeObject
		for _, field := range n.Values {
			t.names, children = append(t.names, field.Key.GetToken().Value), append(children, field.Value)
		}
	case *ast.SequenceNode:
		t.kind, children = treeList, n.Values
	case *ast.NullNode:
		t.text = "null"
	case *ast.BoolNode:
		t.text = Text(strconv.FormatBool(n.Value))
	default:
		if err := t.text.UnmarshalYAML(node); err != nil {
			return err
		}
		bare := !strings.ContainsAny(node.GetToken().Origin, `"'`) && node.Type() != ast.LiteralType
		if !bare || !gjson.Valid(string(t.text)) {
			t.kind = treeTemplate
		}
	}
	for _, node := range children {
		child := &Tree{}
		if err := child.UnmarshalYAML(node); err != nil {
			return err
		}
		t.children = append(t.children, child)
	}
	return nil
}
