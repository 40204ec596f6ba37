package main

import (
	"context"
	"fmt"
	"os"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

type pauseFlags struct {
	operatorFlags
	actorFlag
	Provider string `arg:"" help:"The provider's name."`
	Note     string `env:"-" placeholder:"TEXT" help:"Why, for the history."`
}

type (
	pauseCmd  struct{ pauseFlags }
	resumeCmd struct{ pauseFlags }
)

func (c *pauseCmd) Run(ctx context.Context) error {
	return c.operate(ctx, func(service *ops.Service) error {
		if err := service.Pause(ctx, c.Provider, c.Note, c.actor()); err != nil {
			return err
		}
		return c.report(true, "is paused. Replicas stop starting calls at their next heartbeat, and enqueueing goes on.")
	})
}

func (c *resumeCmd) Run(ctx context.Context) error {
	return c.operate(ctx, func(service *ops.Service) error {
		if err := service.Resume(ctx, c.Provider, c.Note, c.actor()); err != nil {
			return err
		}
		return c.report(false, "is resumed.")
	})
}

func (f *pauseFlags) report(paused bool, sentence string) error {
	if f.JSON {
		return terminal.JSON(os.Stdout).Encode(struct {
			Provider string `json:"provider"`
			Paused   bool   `json:"paused"`
		}{f.Provider, paused})
	}
	_, err := fmt.Println(f.Provider, sentence)
	return err
}
