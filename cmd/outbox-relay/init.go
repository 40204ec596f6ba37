package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/alecthomas/kong"

	"github.com/outbox-relay/outbox-relay/relay/config"
)

type initCmd struct {
	configFlag
	Preset string `placeholder:"NAME" help:"Start from a preset: idempotency-key, octo or stripe."`
}

func (c *initCmd) Run(cli *kong.Context) error {
	starter, err := config.Starter(c.Preset)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(c.Config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // It names secrets, and holds none.
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already: remove it, or name another file with --config", c.Config)
	}
	if err == nil {
		_, err = file.Write(starter)
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("write the configuration: %w", err)
	}
	_, err = fmt.Fprintf(cli.Stdout, "Wrote %s. Edit it, then run: outbox-relay check --offline --config %[1]s\n", c.Config)
	return err
}
