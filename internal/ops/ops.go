// Package ops answers an operator's questions and carries out their actions. The console, the
// commands and the metrics all go through it.
//
// Reading needs the access level viewer, and acting needs operator or relay. Each call is one
// unprepared statement, so it works through a transaction pooler.
package ops

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// DB is a pgx pool or connection.
type DB interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Service reads and acts on one database. It is as safe for concurrent use as its DB.
type Service struct {
	db DB
	// The most rows that one page examines, and that the overview counts before it estimates.
	scanLimit, exactUpTo int
}

// New returns a Service. It makes no query.
func New(db DB) *Service {
	return &Service{db: db, scanLimit: 40_000, exactUpTo: 25_000}
}

// The kinds of Refusal, for errors.Is.
var (
	ErrNotFound = errors.New("no such provider or reservation")
	ErrInvalid  = errors.New("invalid argument")
	ErrUnfit    = errors.New("the action does not fit the reservation")
	ErrNotYet   = errors.New("the action must wait")
	ErrChanged  = errors.New("the reservation has changed")
	ErrDenied   = errors.New("the database role lacks access")
)

// Refusal is an error that the operator can put right. Any other error is a fault of the database or the network.
type Refusal struct { //nolint:errname // it is an answer more than a fault
	Kind    error
	Message string
	Hint    string
}

func (r *Refusal) Error() string {
	return strings.TrimSpace(r.Message + ". " + r.Hint)
}

func (r *Refusal) Unwrap() error { return r.Kind }

var refusalKinds = map[string]error{
	"OB001": ErrNotFound, "OB003": ErrInvalid, "OB004": ErrNotFound, "OB005": ErrInvalid, "OB006": ErrNotYet, "OB007": ErrUnfit,
}

func explain(step string, err error) error {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		case refusalKinds[pg.Code] != nil:
			return &Refusal{refusalKinds[pg.Code], strings.TrimPrefix(pg.Message, "outbox: "), pg.Hint}
		case pg.Code == pgerrcode.CharacterNotInRepertoire:
			return &Refusal{ErrInvalid, "the text holds a NUL or is not UTF-8", "Type it again."}
		case pg.Code == pgerrcode.InsufficientPrivilege:
			return &Refusal{ErrDenied, pg.Message, "Give this role the level viewer (to read) or operator (to act) with outbox.grant_access."}
		}
	}
	return fmt.Errorf("%s: %w", step, err)
}

//go:embed sql
var statements embed.FS

// query runs sql/NAME.sql.
func query[T any](ctx context.Context, db DB, name string, args pgx.NamedArgs, scan pgx.RowToFunc[T]) ([]T, error) {
	sql, err := statements.ReadFile("sql/" + name + ".sql")
	if err != nil {
		return nil, fmt.Errorf("read statement: %w", err)
	}
	rows, _ := db.Query(ctx, string(sql), pgx.QueryExecModeExec, args) // CollectRows reports the error
	all, err := pgx.CollectRows(rows, scan)
	if err != nil {
		return nil, explain("query "+name, err)
	}
	return all, nil
}
