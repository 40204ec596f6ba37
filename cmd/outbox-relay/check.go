package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/httpapi"
	"github.com/outbox-relay/outbox-relay/relay"
)

type checkCmd struct {
	relayFlags
	Provider string        `arg:"" optional:"" help:"Show the requests of this provider only."`
	Payload  samplePayload `placeholder:"JSON" help:"A sample payload, or @FILE. The check fails if no create can be built from it."`
	Offline  bool          `help:"Check the file alone, without the database."`
}

func (c *checkCmd) Run(ctx context.Context, cli *kong.Context) error {
	options, err := c.options()
	if err != nil && !errors.Is(err, errNoDatabase) {
		return err
	}
	shown, err := routesNamed(options.Routes, c.Provider)
	if err != nil {
		return err
	}
	var warnings []string
	for _, route := range shown {
		if err := c.showRequests(cli.Stdout, route); err != nil {
			return err
		}
		warnings = append(warnings, contractWarnings(route.Name, route.Provider.Contract())...)
	}

	verdict := "is valid. The database was not checked."
	if !c.Offline {
		if c.DatabaseURL == "" {
			return fmt.Errorf("%w, or check the file alone with --offline", errNoDatabase)
		}
		worker, err := relay.New(ctx, options)
		if err != nil {
			return err
		}
		defer worker.Close()
		warnings, verdict = append(warnings, worker.Warnings()...), "is valid, and fits the database."
	}
	for _, warning := range warnings {
		fmt.Fprintln(cli.Stdout, "warning:", warning)
	}
	_, err = fmt.Fprintln(cli.Stdout, c.Config, verdict)
	return err
}

func (c *checkCmd) showRequests(out io.Writer, route relay.Route) error {
	api := route.Provider.(*httpapi.API)
	sample := provider.Reservation{
		Key: "sample-1", Subject: "sample-1", IdempotencyKey: "00000000-0000-4000-8000-000000000000",
		Payload: json.RawMessage(cmp.Or(string(c.Payload), "{}")),
	}
	for _, op := range []provider.Operation{provider.Create, provider.Lookup, provider.Cancel} {
		if api.Contract().Timeout(op) == 0 {
			continue
		}
		if op == provider.Cancel {
			sample.Ref = "REF"
		}
		request, err := api.Preview(op, sample)
		switch {
		case err != nil && op == provider.Create && c.Payload != "":
			return fmt.Errorf("%s: %w", route.Name, err)
		case err != nil:
			request = "With this sample, " + err.Error()
		}
		fmt.Fprintf(out, "# %s: %s\n%s\n\n", route.Name, op, request)
	}
	return nil
}

// contractWarnings names the lost answers that only a person can settle.
func contractWarnings(name string, contract provider.Contract) []string {
	repeats := contract.Mode != provider.ModeNone
	switch lag := contract.Lag(); {
	case repeats && contract.Window <= contract.CreateTimeout+lag:
		return []string{fmt.Sprintf("%s: idempotency.window is within create.timeout plus max_lag (%s), so no create can be repeated in doubt", name, contract.CreateTimeout+lag)}
	case contract.Mode != provider.ModeReplay && contract.LookupTimeout == 0:
		return []string{name + ": with no replay and no lookup, a booking whose answer is lost goes to review"}
	case !repeats && contract.MaxLag == 0:
		return []string{name + ": while max_lag is unknown, a lost call that the lookup does not find goes to review"}
	}
	return nil
}

// routesNamed returns the route with a name, or all if that is empty.
func routesNamed(routes []relay.Route, name string) ([]relay.Route, error) {
	if name == "" {
		return routes, nil
	}
	names := make([]string, len(routes))
	for i, route := range routes {
		names[i] = route.Name
	}
	if i := slices.Index(names, name); i >= 0 {
		return routes[i : i+1], nil
	}
	return nil, fmt.Errorf("the configuration has no provider %q: it has %s", name, strings.Join(names, ", "))
}
