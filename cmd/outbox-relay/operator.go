package main

import (
	"context"
	"errors"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

// The operator's flags that say what to do have env:"-", so that no forgotten variable can choose
// reservations or answer a confirmation.

type operatorFlags struct {
	databaseFlags
	JSON bool `env:"-" help:"Print JSON, one object on each line."`
}

// operate runs a command against a database that has the schema.
func (f *operatorFlags) operate(ctx context.Context, command func(*ops.Service) error) error {
	pool, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := schema.Check(ctx, pool); err != nil {
		return withExitCode(err)
	}
	return withExitCode(command(ops.New(pool)))
}

type actorFlag struct {
	Actor string `placeholder:"NAME" help:"Who acts, for the history, which adds the database role (default: user@host)."`
}

func (f actorFlag) actor() string {
	if f.Actor != "" {
		return f.Actor
	}
	name := "uid-" + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // only a hint for people
	return name + "@" + host
}

type filterFlags struct {
	Provider     filterText    `env:"-" group:"Filters" short:"p" placeholder:"NAME" help:"Of this provider."`
	Status       filterText    `env:"-" group:"Filters" predictor:"status" placeholder:"STATUS" help:"PENDING, UNKNOWN, CONFIRMED, CANCELLING, REJECTED or CANCELLED."`
	Search       filterText    `env:"-" group:"Filters" placeholder:"TEXT" help:"With exactly this key, subject or provider's id."`
	Open         bool          `env:"-" group:"Filters" help:"With something left to do."`
	Review       bool          `env:"-" group:"Filters" help:"Waiting for a person."`
	ReviewReason filterText    `env:"-" group:"Filters" predictor:"review" placeholder:"CODE" help:"In review for this reason, such as unresolved."`
	Owed         bool          `env:"-" group:"Filters" help:"With a write-back owed."`
	OlderThan    time.Duration `env:"-" group:"Filters" placeholder:"AGE" help:"Enqueued longer ago than this, such as 15m or 48h."`
}

func (f filterFlags) filter() ops.Filter {
	return ops.Filter{
		Provider: string(f.Provider), Status: rules.Status(f.Status), Search: string(f.Search), Open: f.Open,
		Review: f.Review, ReviewReason: string(f.ReviewReason), Owed: f.Owed, OlderThan: f.OlderThan,
	}
}

// filterText cannot be given empty: a script's unset variable would otherwise match everything.
type filterText string

func (t *filterText) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("it is empty: give a value, or leave the flag out")
	}
	*t = filterText(text)
	return nil
}
