package cli

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestAnOperatorFindsAReviewResolvesItAndCancels(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.StartRelay()
	d.hotel.Order("o-1", simulator.DropAfter)
	d.hotel.Order("o-2")
	d.hotel.AwaitReview("o-1", "unresolved")
	booked := d.hotel.AwaitStatus("o-2", "CONFIRMED")

	status := d.run(2, "status", "--check").stdout
	assert.Regexp(t, `hotel +0 +1 +0 +1 +0 +\d+ \w+ +1 +0 +0\n`, status)
	assert.Contains(t, status, "hotel: a review is waiting")
	assert.Regexp(t, `^PROVIDER.*\nhotel +o-1 +UNKNOWN .* review: unresolved\n$`, d.run(0, "list", "--review").stdout)
	assert.Equal(t, []row{{Key: "o-2", Status: "CONFIRMED"}}, jsonLines[row](t, d.run(0, "list", "--json", "--search", booked.ProviderRef).stdout))
	assert.Regexp(t, `(?s)Verdicts that fit +confirmed, absent, resend, resume.*a call may take effect until.*create +unknown`, d.run(0, "show", "o-1").stdout)

	assert.Contains(t, d.run(5, "resolve", "resend", "o-1", "--note", "I guess").stdout, "may take effect until")
	d.run(4, "resolve", "absent", "o-2", "--note", "I guess")
	d.run(0, "resolve", "confirmed", "o-1", "--ref", d.hotel.Held("o-1")[0].Ref, "--note", "saw it", "--actor", "on-call")
	d.hotel.AwaitStatus("o-1", "CONFIRMED")
	assert.Regexp(t, `resolve +confirmed .* on-call via `+d.RelayRole+` +saw it`, d.run(0, "show", "o-1").stdout)

	d.run(0, "cancel", "o-2", "--note", "the guest called")
	d.hotel.AwaitStatus("o-2", "CANCELLED")
	assert.Regexp(t, `cancel_request +accepted .* \S+@\S+ via `+d.RelayRole+` +the guest called`, d.run(0, "show", "o-2").stdout)
	assert.Equal(t, []row{{Key: "o-2", Status: "CANCELLED", Outcome: "unchanged"}}, jsonLines[row](t, d.run(0, "cancel", "o-2", "--json").stdout))

	d.AwaitSettled()
	d.hotel.RequireLedgerAgrees()
	assert.Contains(t, d.run(0, "status", "--check", "--json").stdout, `"attention":[]`)
}

func TestAPauseIsRecordedAndShownUntilItIsResumed(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.run(0, "pause", "hotel", "--note", "wrong prices", "--actor", "on-call")
	assert.Regexp(t, `hotel: paused .* ago by on-call via \w+: wrong prices`, d.run(0, "status").stdout)
	assert.JSONEq(t, `{"provider": "hotel", "paused": false}`, d.run(0, "resume", "hotel", "--json").stdout)
	assert.Zero(t, d.Count("SELECT count(*) FROM outbox.providers WHERE paused"))
}

func TestAListSaysWhenItIsCutAndAScriptGetsItAll(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.hotel.OrderMany("o", 2010)
	page := d.run(0, "list")
	assert.Equal(t, 1+50, strings.Count(page.stdout, "\n"))
	assert.Contains(t, page.stderr, "More may match")
	assert.Len(t, jsonLines[row](t, d.run(0, "list", "--json").stdout), 2010)
	assert.Regexp(t, `^PROVIDER.*\nhotel +o-1 .*\nhotel +o-2 .*\n$`, d.run(0, "list", "--status", "Pending", "--oldest-first", "-n", "2").stdout)
}

func TestAMistakeIsExplainedAndChangesNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.hotel.Order("o-1")
	d.hotel.Order("shared")
	d.AddProvider(simulator.Config{}, simulator.Block{Name: "taxi"})
	d.Exec("SELECT outbox.enqueue('taxi', 'shared', '{}')")
	viewer, viewerURL := pgtest.NewRole(t, d.URL)
	d.Exec("SELECT outbox.grant_access($1, 'viewer')", viewer)
	_, strangerURL := pgtest.NewRole(t, d.URL)

	for _, mistake := range []struct {
		line string
		code int
		says string
	}{
		{"cancel o-1 o-404", 3, `no reservation has the key "o-404"`},
		{"list --provider hotle", 3, "Use one of [hotel taxi]"},
		{"cancel shared", 80, "Name the provider"},
		{"cancel --provider hotel --yes", 80, "give either keys, or --all"},
		{"cancel --all --provider hotel --older-than 1ns --yes", 80, "--all needs --status"},
		{"cancel --all --open --provider= --yes", 80, "it is empty"},
		{"cancel o-1 --status unknown", 80, "the other filters need --all"},
		{"cancel --all --status pendign --yes", 80, "unknown status"},
		{"list --review-reason unresolvd", 80, "unknown review reason"},
		{"resolve confirmed --all --open --ref R-1 --note n", 80, "--ref names one booking"},
		{"cancel o-1 --database-url " + viewerURL, 6, "outbox.grant_access"},
		{"status --database-url " + strangerURL, 6, "outbox.grant_access"},
		{"status --database-url " + pgtest.NewDatabase(t), 1, "outbox-relay migrate"},
	} {
		assert.Contains(t, d.run(mistake.code, strings.Fields(mistake.line)...).stderr, mistake.says)
	}
	assert.Zero(t, d.requests())
	assert.Contains(t, d.run(0, "show", "shared", "-p", "taxi", "--database-url", viewerURL).stdout, "PENDING")
}

func TestControlCharactersDoNotReachTheTerminal(t *testing.T) {
	t.Parallel()
	const text = "a\x1b[2J\u009b\u202e\r\n\tz"
	const escaped = `a\u001b[2J\u009b\u202e`
	d := newDesk(t)
	process := d.StartProcess("--log-format", "console")
	d.hotel.Place(outbox.Request{Key: text, Payload: map[string]any{"guest": text, "simulate": simulator.Script{simulator.Create: {simulator.DropAfter}}}})
	d.hotel.AwaitReview(text, "unresolved")
	process.Signal(syscall.SIGTERM)
	process.Wait()

	d.run(0, "pause", "hotel", "--note", text, "--actor", text)
	printed := []output{
		{stderr: process.Log()},
		d.run(5, "resolve", "absent", text, "--note", text),
		d.run(0, "resolve", "confirmed", text, "--ref", text, "--note", text, "--actor", text),
		d.run(8, "cancel", "--all", "--review"),
		d.run(0, "status"),
		d.run(0, "list"),
		d.run(0, "show", text),
		d.run(3, "pause", text),
		d.run(80, "status", text),
		d.run(0, "show", text, "--json"),
	}
	for _, out := range printed {
		all := out.stdout + out.stderr
		assert.Contains(t, all, escaped)
		assert.Equal(t, -1, strings.IndexFunc(all, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }), "%q", all)
	}
	assert.Equal(t, text, jsonLines[row](t, printed[len(printed)-1].stdout)[0].Key)
}

func TestNoVariableChoosesOrConfirmsAndHelpShowsNoSecret(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"status", "list", "show", "cancel", "resolve", "pause", "resume", "run"} {
		command := exec.CommandContext(t.Context(), relaytest.Binary(t), name, "--help")
		command.Env = []string{"DATABASE_URL=postgres://me:s3cret@127.0.0.1/db", "OUTBOX_OIDC_CLIENT_SECRET=s3cret", "GORACE=atexit_sleep_ms=0"}
		help := finish(t, 0, command).stdout
		assert.NotContains(t, help, "s3cret")
		if name != "run" {
			assert.Subset(t, []string{"OUTBOX_DATABASE_URL", "OUTBOX_TRANSACTION_POOLER", "OUTBOX_ACTOR"},
				regexp.MustCompile(`OUTBOX_\w+`).FindAllString(help, -1), name)
		}
	}
}

func TestAShellCompletesCommandsFlagsAndValues(t *testing.T) {
	t.Parallel()
	ask := func(variable string, args ...string) string {
		command := exec.CommandContext(t.Context(), relaytest.Binary(t), args...)
		command.Env = []string{variable, "GORACE=atexit_sleep_ms=0"}
		return finish(t, 0, command).stdout
	}
	assert.Regexp(t, `^complete -C outbox-relay outbox-relay\n$`, ask("COMP_LINE=", "completion", "bash"))
	for typed, want := range map[string]string{"reso": "resolve", "resolve ab": "absent", "cancel --dr": "--dry-run", "list --status un": "unknown"} {
		assert.Equal(t, want+"\n", ask("COMP_LINE=outbox-relay "+typed))
	}
}
