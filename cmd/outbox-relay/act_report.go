package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

const progressEvery = time.Second

// actionOutcome is what became of one reservation.
type actionOutcome string

const (
	accepted  actionOutcome = "accepted"  // the request is stored, and the relay will apply it
	refused   actionOutcome = "refused"   // nothing is stored
	unchanged actionOutcome = "unchanged" // a cancel had nothing left to do
	planned   actionOutcome = "planned"   // a dry run
)

// actionReport prints each outcome as it becomes durable, and makes the exit code of them all.
type actionReport struct {
	request    string
	json, bulk bool
	total      int // of a bulk action

	counts       map[actionOutcome]int
	firstRefusal *ops.Refusal
	lastProgress time.Time
	printErr     error
}

func newActionReport(action ops.Action, json, bulk bool) *actionReport {
	return &actionReport{request: requestName(action), json: json, bulk: bulk, counts: map[actionOutcome]int{}}
}

func requestName(action ops.Action) string {
	if action.Verdict == "" {
		return "a cancel"
	}
	return "the verdict " + string(action.Verdict)
}

func (r *actionReport) submitted(result ops.Result) {
	if refusal, ok := errors.AsType[*ops.Refusal](result.Err); ok {
		r.firstRefusal = cmp.Or(r.firstRefusal, refusal)
		r.add(refused, result)
	} else {
		r.add(accepted, result)
	}
	if r.bulk && time.Since(r.lastProgress) >= progressEvery {
		r.lastProgress = time.Now()
		done := r.counts[accepted] + r.counts[refused]
		fmt.Fprintf(os.Stderr, "%3d%%  %s of %s\n", 100*done/r.total, comma(done), comma(r.total))
	}
}

func (r *actionReport) add(outcome actionOutcome, result ops.Result) {
	r.counts[outcome]++
	var why string
	if result.Err != nil {
		why = result.Err.Error()
	}
	var err error
	switch {
	case r.json:
		err = terminal.JSON(os.Stdout).Encode(struct {
			ops.Target
			Outcome actionOutcome `json:"outcome"`
			Status  rules.Status  `json:"status,omitempty"`
			Error   string        `json:"error,omitempty"`
		}{result.Target, outcome, result.Status, why})
	case !r.bulk || outcome == refused:
		_, err = fmt.Println(terminal.Text(result.Provider + " " + result.Key + ": " + r.sentence(outcome, result.Status, why)))
	}
	r.printErr = cmp.Or(r.printErr, err)
}

func (r *actionReport) sentence(outcome actionOutcome, status rules.Status, why string) string {
	switch outcome {
	case accepted:
		return fmt.Sprintf("%s was accepted. It is %s until the relay applies that.", r.request, status)
	case unchanged:
		if status == rules.Rejected || status == rules.Cancelled {
			return fmt.Sprintf("it is %s, so there is nothing to cancel.", status)
		}
		return fmt.Sprintf("it is %s, and a cancel has been asked for already.", status)
	case planned:
		return fmt.Sprintf("it is %s, and would get %s.", status, r.request)
	default:
		return "refused: " + why
	}
}

// finish takes the error that stopped the action, if any.
func (r *actionReport) finish(stopped error) error {
	tally := fmt.Sprintf("%s accepted, %s refused", comma(r.counts[accepted]), comma(r.counts[refused]))
	if _, certain := errors.AsType[*ops.Refusal](stopped); stopped != nil && !certain {
		return fmt.Errorf("stopped with %s, and the last batch may have been stored too: %w", tally, stopped)
	}
	switch {
	case stopped != nil:
		return fmt.Errorf("stopped with %s: %w", tally, stopped)
	case r.printErr != nil:
		return fmt.Errorf("%s, but not all could be printed: %w", tally, r.printErr)
	case r.firstRefusal != nil && len(r.counts) == 1:
		return exitError{refusalExits[r.firstRefusal.Kind], tally}
	case r.firstRefusal != nil:
		return exitError{exitPartial, tally}
	case r.bulk:
		fmt.Fprintf(os.Stderr, "%s. The relay applies them in turn.\n", tally)
	}
	return nil
}
