// Package compat runs the real binary on the kinds of database that teams have, and across upgrades.
package compat

import (
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/postgres"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

// shop is a service with one provider.
type shop struct {
	*relaytest.World
	hotel *relaytest.Provider
	t     *testing.T
}

func newShop(t *testing.T, w *relaytest.World) shop {
	t.Helper()
	return shop{w, w.AddProvider(simulator.Config{}, simulator.Block{Lookup: true, Cancel: true}), t}
}

func startServer(t *testing.T) *postgres.Server {
	t.Helper()
	server, err := postgres.Start(t.Context(), postgres.Options{NoFsync: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server
}

// requireMainJob books, loses an answer, is refused and cancels, under keys that have the prefix.
func (s shop) requireMainJob(prefix string) {
	s.t.Helper()
	s.hotel.OrderMany(prefix, 30)
	s.hotel.Order(prefix+"-lost", simulator.DropAfter)
	s.hotel.Order(prefix+"-full", simulator.SoldOut)
	s.hotel.AwaitStatus(prefix+"-1", outbox.Confirmed)
	s.hotel.Cancel(prefix + "-1")
	s.requireSettled()
	require.Equal(s.t, "CANCELLED 1, CONFIRMED 30, REJECTED 1", relaytest.Value[string](s.World, `
		SELECT string_agg(status || ' ' || count, ', ' ORDER BY status)
		FROM (SELECT status, count(*) FROM orders WHERE starts_with(id, $1) GROUP BY status) counts`, prefix+"-"))
}

func (s shop) requireSettled() {
	s.t.Helper()
	s.AwaitSettled()
	s.hotel.RequireLedgerAgrees()
	s.RequireOrdersAgree()
}

// requireServes uses what a replica has connections of its own for: the console, River UI and metrics.
func (s shop) requireServes(replica *relaytest.Process) {
	s.t.Helper()
	address := func(field string) string {
		return regexp.MustCompile(`"` + field + `":"(http://[\d.:]+)`).FindStringSubmatch(replica.Log())[1]
	}
	console := address("url")
	s.request(http.MethodPost, console+"/pause?provider=hotel")
	require.True(s.t, relaytest.Value[bool](s.World, "SELECT paused FROM outbox.providers"))
	s.request(http.MethodPost, console+"/pause?provider=hotel&resume")
	require.Contains(s.t, s.request(http.MethodGet, console+"/reservations"), "CONFIRMED")
	require.Contains(s.t, s.request(http.MethodGet, console+"/river/api/jobs?state=completed"), "first_hotel")
	require.Contains(s.t, s.request(http.MethodGet, address("metrics_url")+"/metrics"), "outbox_database_up 1")
}

func (s shop) request(method, address string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, address, nil)
	require.NoError(s.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, response.StatusCode, "%s: %s", address, body)
	return string(body)
}

// succeeds runs the binary, and returns what it printed.
func (s shop) succeeds(args ...string) string {
	s.t.Helper()
	output, err := s.Command(args...).CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	return string(output)
}

func (s shop) fails(args ...string) string {
	s.t.Helper()
	output, err := s.Command(args...).CombinedOutput()
	require.Error(s.t, err, "%s", output)
	return string(output)
}

// runClient runs one of the server's own programs, which are sure to fit its version.
func runClient(t *testing.T, server *postgres.Server, input, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), filepath.Join(server.BinDir(), program), args...)
	command.Stdin, command.Stderr = strings.NewReader(input), t.Output()
	output, err := command.Output()
	require.NoError(t, err)
	return string(output)
}

func edited(t *testing.T, databaseURL string, edit func(*url.URL)) string {
	t.Helper()
	address, err := url.Parse(databaseURL)
	require.NoError(t, err)
	edit(address)
	return address.String()
}
