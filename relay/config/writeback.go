package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/provider/httpapi"
	"github.com/outbox-relay/outbox-relay/relay"
)

// Table is the short form of write_back.
type Table struct {
	// The service's table, with its schema if need be.
	Table string `yaml:"table" jsonschema:"required"`
	// The column that holds the reservation's subject.
	ID string `yaml:"id" jsonschema:"required"`
	// The column for the status.
	Status string `yaml:"status" jsonschema:"required"`
	// The column for the provider's id.
	Ref string `yaml:"ref"`
	// The service's own names for statuses, such as {CONFIRMED: booked}.
	Map map[string]httpapi.Text `yaml:"map"`
}

// WriteBack is a Table, one SQL statement, or a list of statements.
type WriteBack relay.WriteBack

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (w *WriteBack) UnmarshalYAML(node ast.Node) error {
	statements := []ast.Node{node}
	switch n := node.(type) {
	case *ast.MappingNode:
		return w.table(n)
	case *ast.SequenceNode:
		statements = n.Values
	}
	for _, statement := range statements {
		var sql httpapi.Text
		if sql.UnmarshalYAML(statement) != nil || statement.Type() == ast.NullType || strings.TrimSpace(string(sql)) == "" {
			return faultf(statement, "write_back: expected an SQL statement")
		}
		w.Statements = append(w.Statements, string(sql))
	}
	return nil
}

func (w *WriteBack) table(node *ast.MappingNode) error {
	var table Table
	if err := yaml.NodeToValue(node, &table, yaml.Strict()); err != nil {
		return fmt.Errorf("write_back: %w", err)
	}
	if table.Table == "" || table.ID == "" || table.Status == "" {
		return faultf(node, "write_back needs table, id and status, as in {table: orders, id: id, status: status}")
	}
	*w = WriteBack{Table: table.Table, ID: table.ID, Status: table.Status, Ref: table.Ref}
	for written, name := range table.Map {
		status := strings.ToUpper(written)
		if _, twice := w.Map[status]; twice || !slices.Contains(rules.Statuses(), rules.Status(status)) {
			return faultf(find(find(node, "map").Value, written).Key, "write_back.map: %q is given twice, or is not one of %v", written, rules.Statuses())
		}
		if w.Map == nil {
			w.Map = map[string]string{}
		}
		w.Map[status] = string(name)
	}
	return nil
}
