package main

import (
	"context"
	"fmt"

	"github.com/outbox-relay/outbox-relay/relay"
)

type recoverCmd struct {
	relayFlags
	logFlags
}

func (c *recoverCmd) Run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	options.Logger = c.logger()
	worker, err := relay.New(ctx, options)
	if err != nil {
		return err
	}
	defer worker.Close()
	visited, err := worker.Recover(ctx)
	if err != nil {
		return fmt.Errorf("recover is not complete, so start no relay yet: %w", err)
	}
	fmt.Printf("%d open reservations will be looked up or go to review, and none is booked without a verdict. Start the relays.\n", visited)
	return nil
}
