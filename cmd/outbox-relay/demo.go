package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/outbox-relay/outbox-relay/internal/console"
	"github.com/outbox-relay/outbox-relay/internal/demo"
)

type demoCmd struct {
	Once          bool   `help:"Stop after the tour. Exit 0 only if the orders agree with the providers' ledgers."`
	Listen        string `default:"127.0.0.1:0" placeholder:"ADDRESS" help:"A loopback address for the console and River UI (default: a free port)."`
	MetricsListen string `default:"127.0.0.1:0" placeholder:"ADDRESS" help:"The address of /metrics, /healthz and /readyz (default: a free port)."`
}

func (c *demoCmd) Validate() error {
	if address, err := net.ResolveTCPAddr("tcp", c.Listen); err != nil || !address.IP.IsLoopback() {
		return errors.New("the demo's console has no sign-in, so --listen must be a loopback address such as 127.0.0.1:8080")
	}
	return nil
}

func (c *demoCmd) Run(ctx context.Context) error {
	show, err := demo.Start(ctx, os.Stdout)
	if err == nil {
		err = c.present(ctx, show)
		if err := show.Close(); err != nil {
			return err
		}
	}
	switch {
	case ctx.Err() == nil:
		return err
	case c.Once:
		return errors.New("interrupted")
	}
	fmt.Println("\nStopped. The demo's Postgres and its files are gone.")
	return nil
}

func (c *demoCmd) present(ctx context.Context, show *demo.Demo) (err error) {
	options := show.Options
	options.Version = version()
	options.Logger = (&logFlags{LogLevel: zap.ErrorLevel, LogFormat: "console"}).logger()
	pages, err := console.Listen(c.Listen, console.Config{DatabaseURL: options.DatabaseURL, Logger: options.Logger})
	if err != nil {
		return err
	}
	defer pages.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return (&runCmd{MetricsListen: c.MetricsListen}).serve(ctx, options, func(metricsURL string) {
			group.Go(func() error {
				err := c.play(ctx, show, pages.URL, metricsURL)
				stop()
				return err
			})
		})
	})
	return group.Wait()
}

func (c *demoCmd) play(ctx context.Context, show *demo.Demo, consoleURL, metricsURL string) error {
	pause := 400 * time.Millisecond // for the eye to follow
	if c.Once {
		pause = 0
	}
	if err := show.Tour(ctx, pause); err != nil {
		return err
	}
	if err := show.Check(ctx); err != nil || c.Once {
		return err
	}
	show.Stay(ctx, consoleURL, metricsURL)
	return nil
}
