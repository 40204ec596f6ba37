package outbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The reasons why a call is refused, for [errors.Is]. The driver's own error stays in the chain.
// Like any error from Postgres, a refusal aborts the transaction in which it happens.
var (
	// ErrUnknownProvider (SQLSTATE OB001) means that no provider of that name is registered.
	ErrUnknownProvider = errors.New("unknown provider")
	// ErrConflict (OB002) means that the key was enqueued with another payload, or that the
	// idempotency key belongs to another key.
	ErrConflict = errors.New("conflict with an earlier enqueue")
	// ErrTooLarge (OB003) means that an argument is past its limit.
	ErrTooLarge = errors.New("argument past its limit")
	// ErrNotFound (OB004) means that the provider has no reservation with that key.
	ErrNotFound = errors.New("no such reservation")
	// ErrInvalid (OB005) means that an argument is missing or malformed.
	ErrInvalid = errors.New("invalid argument")
	// ErrTooEarly (OB006) means that a call is under way or may still take effect. Try again later.
	ErrTooEarly = errors.New("too early")
	// ErrWrongVerdict (OB007) means that the verdict does not fit the reservation's state.
	ErrWrongVerdict = errors.New("the verdict does not fit")
)

var refusals = map[string]error{
	"OB001": ErrUnknownProvider,
	"OB002": ErrConflict,
	"OB003": ErrTooLarge,
	"OB004": ErrNotFound,
	"OB005": ErrInvalid,
	"OB006": ErrTooEarly,
	"OB007": ErrWrongVerdict,
	// Postgres refuses these before our functions see them.
	"22003": ErrInvalid,  // a number that jsonb cannot hold
	"22021": ErrInvalid,  // text with a NUL byte
	"22P02": ErrInvalid,  // JSON with half a surrogate pair
	"22P05": ErrInvalid,  // JSON with \u0000
	"54001": ErrTooLarge, // JSON too deep to parse
}

const notInstalled = `Has "outbox-relay migrate" been run on this database?`

var setupHints = map[string]string{
	"3F000": notInstalled,
	"42P01": notInstalled,
	"42501": "Give the role its level with outbox.grant_access: producer to enqueue and cancel, viewer to read, operator to resolve.",
}

// databaseError is the driver's error with its hint, which drivers leave out of their messages.
type databaseError struct {
	cause, reason error
	hint          string
}

func (e *databaseError) Error() string        { return strings.TrimSuffix(e.cause.Error()+". "+e.hint, ". ") }
func (e *databaseError) Unwrap() error        { return e.cause }
func (e *databaseError) Is(target error) bool { return target == e.reason }

func explain(step string, err error) error {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		explained := &databaseError{cause: err, reason: refusals[coded.SQLState()], hint: setupHints[coded.SQLState()]}
		if detailed, ok := errors.AsType[*pgconn.PgError](err); ok && detailed.Hint != "" {
			explained.hint = detailed.Hint
		}
		err = explained
	}
	return fmt.Errorf("%s: %w", step, err)
}
