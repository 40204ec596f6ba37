package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"
	"github.com/tidwall/sjson"

	"github.com/outbox-relay/outbox-relay/internal/probe"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

type probeCmd struct {
	configFlag
	Provider         string        `arg:"" help:"The provider to test."`
	Payload          samplePayload `required:"" placeholder:"JSON" help:"A payload that the sandbox books, or @FILE."`
	OtherPayload     samplePayload `placeholder:"JSON" help:"A second one, to send under a used key (default: the first with one more field)."`
	Wait             time.Duration `default:"1m" help:"How long to poll for what is in progress, or missing from a lookup."`
	MakeRealBookings bool          `env:"-" help:"Required: the probe books twice, or up to seven times if the key is ignored, and then cancels."`
}

func (c *probeCmd) Run(ctx context.Context, cli *kong.Context) error {
	routes, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	if routes, err = routesNamed(routes, c.Provider); err != nil {
		return err
	}
	if !c.MakeRealBookings {
		return errors.New("probe makes real bookings: make sure that the configuration leads to a sandbox, then add --make-real-bookings")
	}
	options := probe.Options{Payload: json.RawMessage(c.Payload), OtherPayload: json.RawMessage(c.OtherPayload), Wait: c.Wait}
	if c.OtherPayload == "" {
		if options.OtherPayload, err = sjson.SetBytes(options.Payload, "outbox_probe", true); err != nil {
			return errors.New("the payload is not an object, so give a second one with --other-payload")
		}
	}

	count := map[probe.Verdict]int{}
	probe.Run(ctx, routes[0].Provider, options, func(finding probe.Finding) {
		count[finding.Verdict]++
		fmt.Fprintf(cli.Stdout, "%-8s  %-23s  %s\n", finding.Verdict, finding.Check, terminal.Text(finding.Detail))
	})
	summary := fmt.Sprintf("%s: %d passed, %d unproved, %d failed", routes[0].Name, count[probe.Passed], count[probe.Unproved], count[probe.Failed])
	if count[probe.Failed] > 0 {
		return errors.New(summary)
	}
	_, err = fmt.Fprintln(cli.Stdout, summary)
	return err
}
