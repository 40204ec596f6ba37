package main

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

const longestJSONShown = 2000

type showCmd struct {
	operatorFlags
	Key      string     `arg:"" help:"The reservation's key. To find it by subject or provider's id, use list --search."`
	Provider filterText `env:"-" short:"p" placeholder:"NAME" help:"Needed only if several providers have the key."`
}

func (c *showCmd) Run(ctx context.Context) error {
	return c.operate(ctx, func(service *ops.Service) error {
		detail, err := service.Show(ctx, string(c.Provider), c.Key)
		if err != nil {
			return err
		}
		if c.JSON {
			return terminal.JSON(os.Stdout).Encode(detail)
		}
		table := terminal.NewTable(os.Stdout)
		addFacts(table, detail)
		table.Row()
		addHistory(table, detail.History)
		return table.Flush()
	})
}

func addFacts(table terminal.Table, d ops.Detail) {
	verdicts := make([]string, len(d.Verdicts))
	for i, verdict := range d.Verdicts {
		verdicts[i] = string(verdict)
	}
	var quiet, owed string
	if d.Open && d.QuietAt.After(d.At) {
		quiet = "a call may take effect until " + timestamp(d.QuietAt)
	}
	if d.WriteBackOwed {
		owed = cmp.Or(d.WriteBackError, "it will be tried again")
	}
	for _, fact := range [][2]string{
		{"Provider", d.Provider},
		{"Key", d.Key},
		{"Subject", d.Subject},
		{"Status", string(d.Status)},
		{"Review", d.ReviewReason},
		{"What is known", d.Explanation},
		{"What is next", d.NextStep},
		{"Next attempt", timestamp(d.NextAttemptAt)},
		{"Verdicts that fit", strings.Join(verdicts, ", ")},
		{"Not yet quiet", quiet},
		{"Waits for", d.BlockedBy},
		{"Write-back owed", owed},
		{"Provider's id", d.ProviderRef},
		{"Idempotency key", d.IdempotencyKey},
		{"Last lookup", d.LastLookup},
		{"Ordering key", d.OrderingKey},
		{"Run at", timestamp(d.RunAt)},
		{"Deadline", timestamp(d.Deadline)},
		{"Settled", timestamp(d.SettledAt)},
		{"Traceparent", d.Traceparent},
		{"Payload", abridged(d.Payload)},
		{"Result", abridged(d.Result)},
	} {
		if fact[1] != "" {
			table.Row(fact[0], fact[1])
		}
	}
}

func abridged(value json.RawMessage) string {
	switch {
	case string(value) == "null":
		return ""
	case len(value) > longestJSONShown:
		return strings.ToValidUTF8(string(value[:longestJSONShown]), "") + "… (--json prints it all)"
	}
	return string(value)
}

func addHistory(table terminal.Table, history []ops.Event) {
	table.Row("AT", "OPERATION", "OUTCOME", "HTTP", "TOOK", "BY", "DETAIL")
	for _, event := range history {
		status, took := "-", "-"
		if event.HTTPStatus != 0 {
			status = strconv.Itoa(event.HTTPStatus)
		}
		if event.DurationMS != 0 {
			took = (time.Duration(event.DurationMS) * time.Millisecond).String()
		}
		table.Row(timestamp(event.At), event.Operation, event.Outcome, status, took, event.Actor, cmp.Or(event.Detail, "-"))
	}
}
