// Command outbox-relay books what a service has enqueued in its own transaction, once, and writes
// the result back.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

type commands struct {
	Demo    demoCmd    `cmd:"" group:"Set up" help:"See it work, on a private Postgres with faulty providers."`
	Init    initCmd    `cmd:"" group:"Set up" help:"Write a commented relay.yaml to start from."`
	Check   checkCmd   `cmd:"" group:"Set up" help:"Validate relay.yaml against the database, and show the requests that it makes."`
	Probe   probeCmd   `cmd:"" group:"Set up" help:"Test a sandbox against the contract that relay.yaml claims."`
	Migrate migrateCmd `cmd:"" group:"Set up" help:"Install the schema, and register the providers."`

	Run     runCmd     `cmd:"" group:"Run" help:"Work reservations, and serve the console."`
	Recover recoverCmd `cmd:"" group:"Run" help:"After a restore, put every open reservation in doubt."`
	Version versionCmd `cmd:"" group:"Run" help:"Print the version."`

	Status     statusCmd     `cmd:"" group:"Operate" help:"Count each provider's reservations, and say what needs attention."`
	List       listCmd       `cmd:"" group:"Operate" help:"List or search reservations."`
	Show       showCmd       `cmd:"" group:"Operate" help:"Show what happened to a reservation, and what happens next."`
	Cancel     cancelCmd     `cmd:"" group:"Operate" help:"Withdraw or undo reservations."`
	Resolve    resolveCmd    `cmd:"" group:"Operate" help:"Give a verdict on reservations that are in doubt or in review."`
	Pause      pauseCmd      `cmd:"" group:"Operate" help:"Stop all calls to a provider."`
	Resume     resumeCmd     `cmd:"" group:"Operate" help:"Undo a pause."`
	Completion completionCmd `cmd:"" group:"Operate" help:"Print the line that sets up tab completion in a shell."`

	Simulator simulatorCmd `cmd:"" hidden:"" help:"Serve a booking API that fails as each payload asks."`
	Shop      shopCmd      `cmd:"" hidden:"" help:"Keep a table of orders, and place some for the simulator."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills

	parser := kong.Must(&commands{},
		kong.Name("outbox-relay"),
		kong.Description("Books what a service has enqueued in its own transaction, once, and writes the result back."),
		kong.DefaultEnvars("OUTBOX"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Writers(os.Stdout, terminal.Writer{To: os.Stderr}),
		relayDefaults,
	)
	answerCompletion(parser)
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	command.FatalIfErrorf(command.Run())
}
