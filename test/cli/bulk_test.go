package cli

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

// prompted runs a command on a terminal until it asks. The function that it returns types an
// answer, and returns the exit code and the rest of the output.
func (d desk) prompted(args ...string) (answer func(string) (int, string)) {
	d.t.Helper()
	command := d.Command(args...)
	terminal, err := pty.Start(command)
	require.NoError(d.t, err)
	giveUp := time.AfterFunc(relaytest.Patience, func() { _ = command.Process.Kill() })
	d.t.Cleanup(func() { giveUp.Stop(); terminal.Close() })
	screen := bufio.NewReader(terminal)
	for shown := ""; !strings.HasSuffix(shown, "to go on:"); {
		more, err := screen.ReadString(':')
		shown += more
		require.NoError(d.t, err, shown)
	}
	return func(typed string) (int, string) {
		_, err := terminal.WriteString(typed)
		require.NoError(d.t, err)
		rest, _ := io.ReadAll(screen) // a terminal that closes is an error on Linux
		_ = command.Wait()
		return command.ProcessState.ExitCode(), string(rest)
	}
}

func TestABulkActionNeedsConfirmation(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.hotel.OrderMany("o", 250)
	cancel := []string{"cancel", "--all", "--status", "pending"}

	dry := d.run(0, append(cancel, "--dry-run", "--yes", "--json")...)
	assert.Contains(t, dry.stderr, "250 would get a cancel: 250 PENDING.")
	assert.Equal(t, 250, strings.Count(dry.stdout, `"planned"`))
	assert.Contains(t, d.run(8, cancel...).stderr, "add --yes")
	for _, typed := range []string{"y\n", "\x03"} {
		code, _ := d.prompted(cancel...)(typed)
		assert.Equal(t, 8, code, "after typing %q", typed)
	}
	require.Zero(t, d.requests())

	done := d.run(0, append(cancel, "--yes", "--json", "--actor", "on-call")...)
	assert.Regexp(t, `(?s)% .* of 250.*250 accepted, 0 refused`, done.stderr)
	assert.Len(t, jsonLines[row](t, done.stdout), 250)
	assert.Equal(t, 250, d.Count("SELECT count(DISTINCT key) FROM outbox.history WHERE operation = 'cancel_request' AND actor LIKE 'on-call via %'"))
	assert.Contains(t, d.run(0, cancel...).stderr, "There is nothing to do")
}

func TestABulkActionTouchesOnlyWhatWasPreviewedAndHasNotChanged(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.hotel.Order("booked-meanwhile")
	d.Exec("SELECT outbox.enqueue('hotel', 'waiting', '{}', run_at => now() + interval '1 day')")
	answer := d.prompted("cancel", "--all", "--status", "pending")

	d.Exec("SELECT outbox.enqueue('hotel', 'newer', '{}', run_at => now() + interval '1 day')")
	d.StartRelay()
	d.hotel.AwaitStatus("booked-meanwhile", "CONFIRMED")
	code, shown := answer("2\n")

	assert.Equal(t, 7, code)
	assert.Contains(t, shown, "hotel booked-meanwhile: refused")
	d.hotel.AwaitStatus("waiting", "CANCELLED")
	assert.Equal(t, "waiting", relaytest.Value[string](d.World, "SELECT string_agg(key, ',') FROM outbox.history WHERE operation = 'cancel_request'"))
}
