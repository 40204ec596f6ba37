package main

import (
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

// The exit codes of the operator's commands, as docs/cli.md lists them. Any other failure is 1.
const (
	exitAttention   = 2
	exitNotFound    = 3
	exitUnfit       = 4
	exitNotYet      = 5
	exitDenied      = 6
	exitPartial     = 7
	exitUnconfirmed = 8
	exitUsage       = 80 // kong's own
)

var refusalExits = map[error]int{
	ops.ErrNotFound: exitNotFound, ops.ErrUnfit: exitUnfit, ops.ErrChanged: exitUnfit,
	ops.ErrNotYet: exitNotYet, ops.ErrDenied: exitDenied, ops.ErrInvalid: exitUsage,
}

// exitError is a kong.ExitCoder.
type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return terminal.Text(e.message) }
func (e exitError) ExitCode() int { return e.code }

func withExitCode(err error) error {
	if refusal, ok := errors.AsType[*ops.Refusal](err); ok {
		return exitError{refusalExits[refusal.Kind], err.Error()}
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok && pg.Code == pgerrcode.InsufficientPrivilege {
		return exitError{exitDenied, err.Error()}
	}
	return err
}
