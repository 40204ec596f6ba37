package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

var writeBackTemplates = template.Must(template.New("").Parse(sqlFile("write_back")))

// statementParts fill the templates. Postgres has quoted each name and literal in them.
type statementParts struct {
	Columns, ViewColumns string
	Recursive, With, SQL string

	Table, ID, Status, Ref      string
	IDType, StatusType, RefType string
	StatusValue                 string
}

func (p statementParts) render(name string) string {
	var text strings.Builder
	if err := writeBackTemplates.ExecuteTemplate(&text, name, p); err != nil {
		panic(err)
	}
	return text.String()
}

var changesColumnsSQL = sqlFile("write_back_columns")

// compileWriteBack returns nil for a spec that writes nothing.
func (s *Store) compileWriteBack(ctx context.Context, provider string, spec WriteBack) (*writeBack, error) {
	w := &writeBack{provider: provider, options: &s.options, custom: spec.Table == ""}
	if w.custom && len(spec.Statements) == 0 {
		return nil, nil
	}
	if !w.custom && len(spec.Statements) > 0 {
		return nil, errors.New("give a table or statements, not both")
	}

	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return nil, fmt.Errorf("begin: %w", err)
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if w.custom {
		err = w.addStatements(ctx, tx, spec.Statements)
	} else {
		err = w.addTable(ctx, tx, spec)
	}
	if err == nil {
		err = w.rehearse(ctx, tx, spec.Source)
	}
	if err != nil {
		return nil, errors.New(describe(err))
	}
	return w, nil
}

func (w *writeBack) addStatements(ctx context.Context, tx pgx.Tx, scripts []string) error {
	for _, script := range scripts {
		for _, statement := range splitStatements(script) {
			parts := statementParts{Recursive: statement.recursive, With: statement.with, SQL: statement.body}
			if err := tx.QueryRow(ctx, changesColumnsSQL, parts.With+parts.SQL).Scan(&parts.Columns, &parts.ViewColumns); err != nil {
				return fmt.Errorf("list the columns of changes: %w", err)
			}
			sql := parts.render("plain")
			described, err := tx.Conn().PgConn().Prepare(ctx, "", sql, nil)
			if err != nil {
				return fmt.Errorf("statement %d: %s", len(w.statements)+1, describe(err))
			}
			if statement.returning &&
				slices.ContainsFunc(described.Fields, func(f pgconn.FieldDescription) bool { return f.Name == "key" }) {
				sql = parts.render("returning")
				w.unmatched = "no statement matched a row: it may be missing, or hidden by row-level security"
			}
			w.statements = append(w.statements, sql)
		}
	}
	if len(w.statements) == 0 {
		return errors.New("it has no statement")
	}
	return nil
}

var describeTableSQL = sqlFile("write_back_table")

func (w *writeBack) addTable(ctx context.Context, tx pgx.Tx, spec WriteBack) error {
	var parts statementParts
	var statuses, names []string
	for _, status := range rules.Statuses() {
		statuses, names = append(statuses, string(status)), append(names, cmp.Or(spec.Map[string(status)], string(status)))
	}
	var missingColumns, missingLabels string
	err := tx.QueryRow(ctx, describeTableSQL, spec.Table, spec.ID, spec.Status, spec.Ref, statuses, names).Scan(
		&parts.Table, &parts.ID, &parts.IDType, &parts.Status, &parts.StatusType, &parts.Ref, &parts.RefType,
		&parts.StatusValue, &missingColumns, &missingLabels)
	switch {
	case err != nil:
		return err
	case missingColumns != "":
		return fmt.Errorf("table %s has no column %s", parts.Table, missingColumns)
	case parts.ID == "" || parts.Status == "":
		return errors.New("name the table's id and status columns")
	case missingLabels != "":
		return fmt.Errorf("the type %s has no value %s: add it, or give each status one of the type's values under map",
			parts.StatusType, missingLabels)
	}
	w.statements = []string{parts.render("lock"), parts.render("update")}
	w.unmatched = "its row in " + parts.Table + " is missing, locked, or hidden by row-level security"
	return nil
}

// rehearse runs each statement with no changes, which shows a missing privilege, and reads its plan.
func (w *writeBack) rehearse(ctx context.Context, tx pgx.Tx, source string) error {
	_, err := tx.Exec(ctx, `SET LOCAL outbox.changes = '{}'; SET LOCAL outbox.tokens = '{}'; SET LOCAL outbox.unmatched = '{}';
		SET LOCAL jit = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off`)
	if err != nil {
		return err
	}
	var scanned []string
	for _, statement := range w.statements {
		var plans []struct{ Plan planNode }
		arguments := append([]any{pgx.QueryExecModeDescribeExec}, w.arguments(nil)...)
		err := tx.QueryRow(ctx, "EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) "+statement, arguments...).Scan(&plans)
		if err != nil {
			return err
		}
		for _, p := range plans {
			scanned = append(scanned, p.Plan.fullScans()...)
		}
	}
	slices.Sort(scanned)
	for _, table := range slices.Compact(scanned) {
		w.warnings = append(w.warnings, fmt.Sprintf(
			"%s: write_back reads all of table %s for each batch: index the column that it matches, and cast the change's value, not the column",
			source, table))
	}
	return nil
}

type planNode struct {
	Type      string `json:"Node Type"`
	Schema    string
	Relation  string `json:"Relation Name"`
	IndexCond string `json:"Index Cond"`
	Plans     []planNode
}

func (n planNode) fullScans() (tables []string) {
	if n.Schema != "outbox" && (n.Type == "Seq Scan" || strings.HasPrefix(n.Type, "Index") && n.IndexCond == "") {
		tables = append(tables, n.Relation)
	}
	for _, child := range n.Plans {
		tables = append(tables, child.fullScans()...)
	}
	return tables
}

// describe leaves out a Postgres error's detail, which can quote the service's rows.
func describe(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.TrimSpace(fmt.Sprintf("%s (SQLSTATE %s). %s", pgErr.Message, pgErr.Code, pgErr.Hint))
	}
	return err.Error()
}
