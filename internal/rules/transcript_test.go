package rules_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// TestTranscripts plays the stories in testdata, whose README explains their words.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	datadriven.Walk(t, "testdata/transcripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, data *datadriven.TestData) string {
			require.Equal(t, "story", data.Cmd, data.Pos)
			s := newStory(t, data)
			for line := range strings.Lines(data.Input) {
				s.play(strings.TrimSpace(line))
			}
			return s.told.String()
		})
	})
}

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type story struct {
	t      *testing.T
	pos    string
	policy rules.Policy
	now    time.Time
	rules.Decision
	seen  *rules.Record // what a person read before giving a verdict
	notes []rules.Note  // since the last line
	told  strings.Builder
}

// words are the arguments of a story or of one of its lines.
type words struct {
	*story
	args []datadriven.CmdArg
}

func (w words) find(key string) (string, bool) {
	for _, arg := range w.args {
		if arg.Key == key {
			return strings.Join(arg.Vals, " "), true
		}
	}
	return "", false
}

func (w words) has(key string) bool {
	_, found := w.find(key)
	return found
}

func (w words) text(key string) string {
	value, _ := w.find(key)
	return value
}

func (w words) duration(text string) time.Duration {
	duration, err := time.ParseDuration(cmp.Or(text, "0"))
	require.NoError(w.t, err, w.pos)
	return duration
}

func (w words) answer(outcome string) rules.Answer {
	return rules.Answer{
		Outcome: rules.Outcome(outcome), Ref: w.text("ref"), Result: w.text("result"), Detail: w.text("detail"),
		RetryAfter: w.duration(w.text("retry_after")), Replayed: w.has("replayed"), NoRepeat: w.has("no_repeat"),
	}
}

func newStory(t *testing.T, data *datadriven.TestData) *story {
	s := &story{t: t, pos: data.Pos, now: start}
	w := words{s, data.CmdArgs}
	const timeout = 10 * time.Second
	s.policy = rules.Policy{
		Contract: rules.Contract{
			Mode: rules.Mode(w.text("mode")), Window: w.duration(w.text("window")),
			MaxLag: w.duration(w.text("max_lag")), CreateTimeout: timeout,
		},
		RetryInitial: 10 * time.Second, RetryMax: 5 * time.Minute,
		ReviewAfter:      w.duration(cmp.Or(w.text("review_after"), "24h")),
		CancelOnDeadline: w.text("on_deadline") == "cancel",
	}
	if w.has("lookup") {
		s.policy.LookupTimeout = timeout
	}
	if w.has("cancel") {
		s.policy.CancelTimeout = timeout
	}

	runAt := start.Add(w.duration(w.text("run_at")))
	s.Record = rules.Record{Status: rules.Pending, Version: 1, RunAt: runAt, OpenSince: runAt, Blocked: w.has("blocked")}
	if w.has("deadline") {
		s.Record.Deadline = start.Add(w.duration(w.text("deadline")))
	}
	s.apply(rules.Tick{})
	return s
}

func (s *story) play(line string) {
	verb, args, err := datadriven.ParseLine(line)
	require.NoError(s.t, err, s.pos)
	w := words{s, args}
	var first string
	if len(args) > 0 {
		first = args[0].Key
	}

	switch verb {
	case "create", "lookup", "cancel":
		s.claim(rules.Operation(verb), w)
		require.NotEmpty(s.t, s.Record.Claim.Op, "%s: %q was not granted", s.pos, line)
		s.apply(rules.Answered{Answer: w.answer(first)})
	case "claim":
		s.claim(rules.Operation(first), w)
	case "answer":
		s.apply(rules.Answered{Answer: w.answer(first)})
	case "ask":
		s.apply(rules.Ready{Op: rules.Operation(first)})
	case "unbuildable":
		s.awaitCall(rules.Operation(first))
		s.apply(rules.Unbuildable{Op: rules.Operation(first), Cause: "no such field"})
	case "late":
		s.apply(rules.Late{Op: rules.Operation(first), Answer: w.answer(args[1].Key)})
	case "wait":
		s.now = s.now.Add(w.duration(first))
		s.apply(rules.Tick{})
	case "run-job":
		s.apply(rules.Wake{})
	case "crash", "delete-job":
		s.apply(rules.JobEnded{Removed: verb == "delete-job"})
	case "request-cancel":
		s.apply(rules.CancelRequested{Reason: w.text("reason")})
	case "read":
		s.seen = new(s.Record)
	case "resolve":
		seen := cmp.Or(s.seen, &s.Record)
		s.seen = nil
		s.apply(rules.Resolved{
			Verdict: rules.Verdict(first), Ref: w.text("ref"), SeenVersion: seen.Version, SeenAttempts: seen.Attempts,
		})
	case "unblock":
		s.Record.Blocked, s.Record.OpenSince = false, s.now
		s.apply(rules.Tick{})
	case "restore":
		s.apply(rules.Restored{})
	default:
		s.t.Fatalf("%s: unknown step %q", s.pos, line)
	}
	s.tell(line)
}

// awaitCall moves to when a call is due. It fails if the rules plan another, so that rewriting a
// transcript cannot hide a change of plan.
func (s *story) awaitCall(op rules.Operation) {
	require.Equal(s.t, op, s.Next.Op, "%s: the next call, after\n%s", s.pos, &s.told)
	if s.Next.At.After(s.now) {
		s.now = s.Next.At
	}
	s.apply(rules.Wake{})
}

func (s *story) claim(op rules.Operation, w words) {
	s.awaitCall(op)
	ready := rules.Ready{Op: op, Fingerprint: 1}
	if w.has("changed") {
		ready.Fingerprint++
	}
	s.apply(ready)
}

// apply decides with the longest jitter, and passes the facts through JSON as the database does.
func (s *story) apply(event rules.Event) {
	s.Decision = rules.Decide(&s.policy, s.Record, event, s.now, 1)
	s.notes = append(s.notes, s.Notes...)

	stored, err := json.Marshal(s.Record.Facts)
	require.NoError(s.t, err)
	s.Record.Facts = rules.Facts{}
	require.NoError(s.t, json.Unmarshal(stored, &s.Record.Facts))
}

func (s *story) tell(line string) {
	record := &s.Record
	state := fmt.Sprintf("%s v%d", record.Status, record.Version)
	add := func(present bool, format string, args ...any) {
		if present {
			state += fmt.Sprintf(format, args...)
		}
	}
	add(record.Ref != "", " ref=%s", record.Ref)
	add(record.Result != "", " result=%s", record.Result)
	add(record.Reason != "", " (%s)", record.Reason)
	add(record.Review != "", ", REVIEW %s", record.Review)
	add(s.Dropped, ", verdict dropped")
	switch {
	case record.Claim.Op != "":
		add(true, ", %s claimed until %s", record.Claim.Op, clock(record.Claim.Deadline))
	case record.Settled():
		add(true, ", settled at %s", clock(record.SettledAt))
	case !s.Next.At.IsZero():
		add(true, ", %s at %s", cmp.Or(s.Next.Op, "timer"), clock(s.Next.At))
		add(s.Next.Op == rules.Cancel && record.Facts.CancelRound > 0, " under key %d", record.Facts.CancelRound+1)
	}
	quietAt := s.policy.QuietAt(record)
	add(!record.Settled() && quietAt.After(s.now), ", quiet at %s", clock(quietAt))

	fmt.Fprintf(&s.told, "%8s  %-32s  %s\n", clock(s.now), line, state)
	for _, note := range s.notes {
		if note.Operation != "review" {
			fmt.Fprintf(&s.told, "%12shistory: %s\n", "", strings.TrimSpace(note.Operation+" "+note.Outcome))
		}
	}
	s.notes = nil
}

func clock(at time.Time) string {
	seconds := int(at.Sub(start).Seconds())
	if seconds >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}
