package main

import (
	"context"

	"github.com/outbox-relay/outbox-relay/relay"
)

type runCmd struct {
	relayFlags
	logFlags
}

func (c *runCmd) Run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	if options.Logger, err = c.logger(); err != nil {
		return err
	}
	worker, err := relay.New(ctx, options)
	if err != nil {
		return err
	}
	defer worker.Close()
	return worker.Run(ctx)
}
