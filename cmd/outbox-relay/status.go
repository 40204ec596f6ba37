package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

type statusCmd struct {
	operatorFlags
	Check bool `env:"-" help:"Exit with 2 if anything needs attention."`
}

func (c *statusCmd) Run(ctx context.Context) error {
	return c.operate(ctx, func(service *ops.Service) error {
		overview, err := service.Overview(ctx)
		if err != nil {
			return err
		}
		concerns := needsAttention(overview)
		if c.JSON {
			err = terminal.JSON(os.Stdout).Encode(struct {
				ops.Overview
				Attention []string `json:"attention"`
			}{overview, concerns})
		} else {
			err = printOverview(overview, concerns)
		}
		if err == nil && c.Check && len(concerns) > 0 {
			return exitError{exitAttention, "something needs attention"}
		}
		return err
	})
}

func needsAttention(overview ops.Overview) []string {
	concerns := []string{}
	for _, p := range overview.Providers {
		add := func(concern string) { concerns = append(concerns, p.Name+": "+concern) }
		if p.LiveReplicas == 0 {
			add("no live replica works it")
		}
		if p.Paused {
			add(strings.TrimSuffix(fmt.Sprintf("paused %s ago by %s: %s", age(p.ChangedAt, overview.At), p.ChangedBy, p.Note), ": "))
		}
		if len(p.PausedQueues) > 0 {
			add("paused in River UI, where they can be resumed: " + strings.Join(p.PausedQueues, ", "))
		}
		if p.OpenBreakers > 0 {
			add(fmt.Sprintf("the circuit breaker is open on %d of %d replicas", p.OpenBreakers, p.LiveReplicas))
		}
		if p.InReview > 0 {
			add("a review is waiting: see outbox-relay list --review --provider " + p.Name)
		}
		if p.Owed > 0 {
			add("a write-back is owed: see outbox-relay list --owed --provider " + p.Name)
		}
	}
	return concerns
}

func printOverview(overview ops.Overview, concerns []string) error {
	table := terminal.NewTable(os.Stdout)
	table.Row("PROVIDER", "PENDING", "UNKNOWN", "CANCELLING", "REVIEW", "OWED", "OLDEST OPEN", "CONFIRMED", "REJECTED", "CANCELLED")
	for _, p := range overview.Providers {
		open := func(n int64) string { return quantity(n, overview.AllEstimated) }
		final := func(status rules.Status) string { return humanize.Comma(p.Counts[status]) }
		table.Row(p.Name, quantity(p.Counts[rules.Pending], overview.PendingEstimated), open(p.Counts[rules.Unknown]),
			open(p.Counts[rules.Cancelling]), open(p.InReview), open(p.Owed), age(p.OldestOpen, overview.At),
			final(rules.Confirmed), final(rules.Rejected), final(rules.Cancelled))
	}
	if overview.PendingEstimated {
		table.Row("~ is estimated from a sample, since the backlog is large.")
	}
	if len(overview.Replicas) > 0 {
		table.Row()
		table.Row("REPLICA", "VERSION", "UP", "PROVIDERS")
	}
	for _, replica := range overview.Replicas {
		table.Row(replica.ID, replica.Version, age(replica.StartedAt, overview.At), strings.Join(replica.Providers, ", "))
	}
	if len(concerns) > 0 {
		table.Row()
		table.Row("NEEDS ATTENTION")
	}
	for _, concern := range concerns {
		table.Row(concern)
	}
	return table.Flush()
}
