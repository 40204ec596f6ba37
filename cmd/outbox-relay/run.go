package main

import (
	"context"
	"runtime"

	"github.com/outbox-relay/outbox-relay/internal/telemetry"
	"github.com/outbox-relay/outbox-relay/relay"
)

type runCmd struct {
	relayFlags
	consoleFlags
	logFlags
	MetricsListen string `placeholder:"ADDRESS" help:"Serve /metrics, /healthz and /readyz here, such as 127.0.0.1:9464."`
}

func (c *runCmd) Run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	options.Logger = c.logger()
	// The collector runs when the heap has doubled, which for a small heap is all the time. These
	// untouched bytes space it out by a fixed amount, where a higher GOGC would multiply a large heap too.
	defer runtime.KeepAlive(make([]byte, 64<<20))
	return c.serve(ctx, options, func(string) {})
}

// serve runs a replica until ctx ends. It calls listening once all is set up.
func (c *runCmd) serve(ctx context.Context, options relay.Options, listening func(metricsURL string)) error {
	monitor, err := telemetry.Start(ctx, c.MetricsListen, &options)
	if err != nil {
		return err
	}
	defer monitor.Close()
	worker, err := relay.New(ctx, options)
	if err != nil {
		return err
	}
	defer worker.Close()
	monitor.Watch(worker)
	stopConsole, err := c.serveConsole(c.DatabaseURL, options.Logger)
	if err != nil {
		return err
	}
	defer stopConsole()
	listening(monitor.URL)
	return worker.Run(ctx)
}
