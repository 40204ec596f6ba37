package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
)

type cancelCmd struct {
	actionFlags
	Note string `env:"-" placeholder:"TEXT" help:"Why, for the history."`
}

func (c *cancelCmd) Run(ctx context.Context) error {
	return c.act(ctx, ops.Action{Note: c.Note, Actor: c.actor()})
}

type resolveCmd struct {
	Verdict rules.Verdict `arg:"" enum:"confirmed,absent,resend,resume" help:"confirmed: it exists. absent: it does not. resend: it never existed, so book it. resume: go on under the usual rules."`
	actionFlags
	Note string `env:"-" required:"" placeholder:"TEXT" help:"How you know, for the history."`
	Ref  string `env:"-" placeholder:"ID" help:"The provider's id for the booking, with confirmed and one key."`
}

func (c *resolveCmd) Run(ctx context.Context) error {
	switch {
	case strings.TrimSpace(c.Note) == "":
		return exitError{exitUsage, "a verdict needs a note: say how you know with --note"}
	case c.Ref != "" && (len(c.Keys) != 1 || c.Verdict != rules.VerdictConfirmed):
		return exitError{exitUsage, "--ref names one booking: give it with the verdict confirmed and one key"}
	}
	return c.act(ctx, ops.Action{Verdict: c.Verdict, Note: c.Note, Ref: c.Ref, Actor: c.actor()})
}

// actionFlags choose the reservations for a cancel or verdict: by key, or by filter.
type actionFlags struct {
	operatorFlags
	actorFlag
	filterFlags
	Keys   []string `arg:"" optional:"" name:"key" help:"The reservations' keys. Add --provider if several providers have one of them."`
	All    bool     `env:"-" help:"Instead of keys: all that match the filters, after a preview and a confirmation."`
	DryRun bool     `env:"-" help:"Show what would be done, and change nothing."`
	Yes    bool     `env:"-" help:"With --all: ask for no confirmation."`
}

func (f *actionFlags) Validate() error {
	// A provider or an age alone also matches every booking that was settled long ago.
	narrowed := f.filterFlags != filterFlags{Provider: f.Provider, OlderThan: f.OlderThan}
	switch {
	case f.All == (len(f.Keys) > 0):
		return errors.New("give either keys, or --all with filters")
	case f.All && !narrowed:
		return errors.New("--all needs --status, --search, --open, --review, --review-reason or --owed")
	case !f.All && (narrowed || f.OlderThan != 0):
		return errors.New("only --provider goes with keys: the other filters need --all")
	}
	return nil
}

func (f *actionFlags) act(ctx context.Context, action ops.Action) error {
	return f.operate(ctx, func(service *ops.Service) error {
		report := newActionReport(action, f.JSON, f.All)
		if f.All {
			return f.actInBulk(ctx, service, action, report)
		}
		return f.actOnKeys(ctx, service, action, report)
	})
}

func (f *actionFlags) actOnKeys(ctx context.Context, service *ops.Service, action ops.Action, report *actionReport) error {
	// Every key is found first, so that one that is misspelt stops them all.
	var found []ops.Reservation
	for _, key := range slices.Compact(slices.Sorted(slices.Values(f.Keys))) {
		detail, err := service.Show(ctx, string(f.Provider), key)
		if err != nil {
			return err
		}
		found = append(found, detail.Reservation)
	}

	var targets []ops.Target
	for _, r := range found {
		// It has no version: whoever names a key means it, whatever the relay has done meanwhile.
		target := ops.Target{Provider: r.Provider, Key: r.Key}
		switch fits := action.Fits(r); {
		case fits && f.DryRun:
			report.add(planned, ops.Result{Target: target, Status: r.Status})
		case fits:
			targets = append(targets, target)
		case action.Verdict == "" && r.ReviewReason == "":
			report.add(unchanged, ops.Result{Target: target, Status: r.Status})
		default:
			report.submitted(ops.Result{Target: target, Status: r.Status, Err: unfit(r)})
		}
	}
	return report.finish(service.Apply(ctx, action, targets, report.submitted))
}

func unfit(r ops.Reservation) error {
	refusal := &ops.Refusal{Kind: ops.ErrUnfit, Message: "it is " + string(r.Status), Hint: "It needs no verdict."}
	if r.ReviewReason != "" {
		refusal.Message += ", in review as " + r.ReviewReason
	}
	if len(r.Verdicts) > 0 {
		refusal.Hint = fmt.Sprintf("These verdicts fit: %v.", r.Verdicts)
	}
	return refusal
}
