package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// actInBulk acts on just those that it previewed, and skips any that has changed since.
func (f *actionFlags) actInBulk(ctx context.Context, service *ops.Service, action ops.Action, report *actionReport) error {
	fmt.Fprintln(os.Stderr, "Reading the matches.")
	plan, err := service.Preview(ctx, action, f.filter())
	if err != nil {
		return err
	}
	if err := printPlan(action, plan); err != nil || len(plan.Targets) == 0 {
		return err
	}
	if f.DryRun {
		for _, target := range plan.Targets {
			report.add(planned, ops.Result{Target: target})
		}
		return report.printErr
	}
	if !f.Yes {
		if err := confirmCount(ctx, len(plan.Targets)); err != nil {
			return err
		}
	}
	report.total = len(plan.Targets)
	return report.finish(service.Apply(ctx, action, plan.Targets, report.submitted))
}

func printPlan(action ops.Action, plan ops.Plan) error {
	if err := printReservations(os.Stderr, plan.Sample); err != nil {
		return err
	}
	if more := len(plan.Targets) - len(plan.Sample); more > 0 {
		fmt.Fprintf(os.Stderr, "and %s more\n", comma(more))
	}
	if plan.Unfit > 0 {
		fmt.Fprintf(os.Stderr, "Left alone, since the action does not fit: %s.\n", comma(plan.Unfit))
	}
	if len(plan.Targets) == 0 {
		fmt.Fprintln(os.Stderr, "There is nothing to do.")
		return nil
	}

	var counts []string
	for _, status := range rules.Statuses() {
		if n := plan.ByStatus[status]; n > 0 {
			counts = append(counts, comma(n)+" "+string(status))
		}
	}
	fmt.Fprintf(os.Stderr, "%s would get %s: %s.\n", comma(len(plan.Targets)), requestName(action), strings.Join(counts, ", "))
	switch action.Verdict {
	case "":
		fmt.Fprintln(os.Stderr, "What is booked will be cancelled at the provider.")
	case rules.VerdictResend:
		fmt.Fprintln(os.Stderr, "Any that does exist at the provider may be booked twice.")
	default:
	}
	return nil
}

// confirmCount asks for the number, since a "y" is typed without reading.
func confirmCount(ctx context.Context, count int) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return exitError{exitUnconfirmed, "nothing was changed: there is no terminal to confirm on, so add --yes"}
	}
	fmt.Fprintf(os.Stderr, "Type %d to go on: ", count)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // an error confirms nothing
		typed <- line
	}()
	select {
	case line := <-typed:
		if strings.ReplaceAll(strings.TrimSpace(line), ",", "") == fmt.Sprint(count) {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
	}
	return exitError{exitUnconfirmed, "nothing was changed: it was not confirmed"}
}
