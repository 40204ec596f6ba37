// Command outbox-relay books what a service has enqueued in its own transaction, once, and writes
// the result back.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Demo    demoCmd    `cmd:"" group:"Set up" help:"See it work, on a private Postgres with faulty providers."`
	Init    initCmd    `cmd:"" group:"Set up" help:"Write a commented relay.yaml to start from."`
	Check   checkCmd   `cmd:"" group:"Set up" help:"Validate relay.yaml against the database, and show the requests that it makes."`
	Probe   probeCmd   `cmd:"" group:"Set up" help:"Test a sandbox against the contract that relay.yaml claims."`
	Migrate migrateCmd `cmd:"" group:"Set up" help:"Install or upgrade the schema, and register the providers."`

	Run     runCmd     `cmd:"" group:"Run" help:"Work reservations, and serve the console."`
	Recover recoverCmd `cmd:"" group:"Run" help:"After a restore, put every open reservation in doubt."`
	Version versionCmd `cmd:"" group:"Run" help:"Print the version."`

	Simulator simulatorCmd `cmd:"" hidden:"" help:"Serve a booking API that fails as each payload asks."`
	Shop      shopCmd      `cmd:"" hidden:"" help:"Keep a table of orders, and place some for the simulator."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills

	command := kong.Parse(&commands{},
		kong.Name("outbox-relay"),
		kong.Description("Books what a service has enqueued in its own transaction, once, and writes the result back."),
		kong.DefaultEnvars("OUTBOX"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		relayDefaults,
	)
	command.FatalIfErrorf(command.Run())
}
