package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/outbox-relay/outbox-relay/outbox/schema"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

type migrateCmd struct {
	configFlag
	databaseFlags
	Print bool `help:"Print the SQL for your own migration tool, and change nothing."`
}

func (c *migrateCmd) Run(ctx context.Context) error {
	providers, err := config.Names(c.Config)
	if err != nil {
		return err
	}
	if c.Print {
		script, err := schema.SQL(providers...)
		fmt.Print(script)
		return err
	}

	pool, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := schema.Migrate(ctx, pool, providers...); err != nil {
		return err
	}
	fmt.Printf("The schema outbox is at format %d. Providers: %s.\n", schema.Format, strings.Join(providers, ", "))
	return nil
}
