package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/demo"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// simulatorCmd is the provider in docker-compose.yml.
type simulatorCmd struct {
	Listen string `env:"OUTBOX_SIMULATOR_LISTEN" default:"127.0.0.1:8090" help:"The address to serve."`
}

func (c *simulatorCmd) Run(ctx context.Context) error {
	provider, err := simulator.Start(simulator.Config{Listen: c.Listen, Delay: 3 * time.Second})
	if err != nil {
		return err
	}
	defer provider.Close()
	fmt.Printf("The simulator is at %s, and /ledger shows what it has booked.\n", provider.URL)
	<-ctx.Done()
	return nil
}

// shopCmd is the service in docker-compose.yml.
type shopCmd struct {
	databaseFlags
	Setup    bool          `help:"Only create the table of orders."`
	Provider []string      `default:"hotel" help:"Whom to book with."`
	Every    time.Duration `default:"1s" help:"The time between orders."`
}

func (c *shopCmd) Run(ctx context.Context) error {
	if len(c.Provider) == 0 || c.Every <= 0 {
		return errors.New("--provider needs a name, and --every a time above zero")
	}
	pool, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	shop := demo.Shop{Pool: pool}
	if err := shop.CreateTable(ctx); err != nil || c.Setup {
		return err
	}
	fmt.Printf("Placing an order every %s. One in four meets a fault.\n", c.Every)
	shop.Trickle(ctx, c.Every, c.Provider, func(err error) { fmt.Fprintln(os.Stderr, "An order failed:", err) })
	return nil
}
