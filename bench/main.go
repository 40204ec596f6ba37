// Command bench measures outbox-relay beside its peers, on a private Postgres with fsync on, and
// checks every run against the provider's ledger.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type cli struct {
	Run  runCmd  `cmd:"" default:"withargs" help:"Run scenarios."`
	Peer peerCmd `cmd:"" hidden:"" help:"Work orders as a peer does."`
}

// runCmd holds the flags. A zero number leaves each scenario its own value.
type runCmd struct {
	Scenario    []string          `short:"s" default:"quick" enum:"${scenarios}" help:"What to measure: ${enum}. \"table\" is all but quick, errors, https, tune, interfaces and the soaks."`
	Peers       []string          `short:"p" enum:"${peers}" help:"Who runs, instead of each scenario's own list: ${enum}."`
	Orders      int               `short:"n" help:"The backlog. Slow peers get a stated share of it."`
	Runs        int               `short:"r" help:"Runs for each row, interleaved."`
	Duration    time.Duration     `help:"The length of a run that is not a drain."`
	Concurrency int               `short:"c" help:"The relay's concurrency setting."`
	Settled     int               `default:"10000000" help:"Settled reservations in the scenario \"settled\"."`
	SoakRate    int               `help:"Orders a second in a soak. Default: half the rate of a drain."`
	Cases       []string          `help:"Run only the rows whose label contains one of these."`
	Tune        tuning            `embed:"" prefix:"peer-"`
	Set         map[string]string `help:"A Postgres setting, as name=value."`
	Estimate    bool              `help:"Only print how long it would take."`
	Statements  bool              `help:"Print the costliest SQL after each run. This slows Postgres."`
	Relay       string            `default:"../bin/outbox-relay" type:"path" help:"The binary to measure."`
	Out         string            `default:"results" type:"path" help:"The directory for results.md and chart.svg."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	command := kong.Parse(&cli{}, kong.Name("bench"), kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Vars{"scenarios": strings.Join(scenarioNames(), ","), "peers": strings.Join(contenderNames(), ",")})
	err := command.Run()
	stop()
	command.FatalIfErrorf(err)
}

// Validate refuses sizes that no run can have.
func (flags *runCmd) Validate() error {
	tune := flags.Tune
	if min(flags.Orders, flags.Runs, flags.Concurrency, flags.Settled, flags.SoakRate, tune.Workers, tune.Pool, tune.GOGC) < 0 ||
		min(flags.Duration, tune.Cooldown) < 0 {
		return errors.New("no number or duration can be negative")
	}
	return nil
}

// Run prints each scenario's table as it ends, and keeps the files up to date.
func (flags *runCmd) Run(ctx context.Context) (err error) {
	chosen := chooseScenarios(flags)
	if printEstimate(chosen); flags.Estimate {
		return nil
	}
	debug.SetGCPercent(400) // so that the provider takes little from whoever is measured
	debug.SetMemoryLimit(4 << 30)
	lab, err := openLab(ctx, flags)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.close()) }()
	if err := os.MkdirAll(flags.Out, 0o750); err != nil {
		return fmt.Errorf("make the results directory: %w", err)
	}

	markdown := lab.describe(ctx)
	fmt.Print(markdown)
	var results []result
	var failures []error
	for _, scenario := range chosen {
		result, err := scenario.measure(ctx, lab)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", scenario.name, err))
			fmt.Fprintln(os.Stderr, "FAILED", failures[len(failures)-1])
			continue
		}
		table := result.markdown(results)
		results, markdown = append(results, result), markdown+table
		fmt.Print(table)
		for name, text := range map[string]string{"results.md": markdown, "chart.svg": chart(results)} {
			if err := os.WriteFile(filepath.Join(flags.Out, name), []byte(text), 0o600); err != nil {
				return fmt.Errorf("save the results: %w", err)
			}
		}
	}
	return errors.Join(failures...)
}
