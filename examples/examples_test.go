package examples_test

import (
	"cmp"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

var (
	languages = flag.Bool("languages", false, "run the examples that need more than Go")
	python    = flag.String("python", "python3", "a Python that has psycopg 3")
)

func TestMain(m *testing.M) { relaytest.Main(m) }

const module = "github.com/outbox-relay/outbox-relay"

func TestModuleOutsideTheCheckoutEnqueuesAndCompilesOnlyPgx(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"main.go": read(t, "go/main.go"),
		"go.sum":  read(t, "../go.sum"),
		"go.mod":  fmt.Sprintf("module shop\ngo 1.26.0\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", module, checkout),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	goTool := func(args ...string) []string {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.Fields(string(output))
	}
	goTool("build", "-mod=mod")

	const ours = "{{if not .Standard}}{{.ImportPath}}{{end}}"
	withPgxAlone := goTool("list", "-deps", "-f", ours, "github.com/jackc/pgx/v5/pgxpool")
	assert.ElementsMatch(t, append(withPgxAlone, module+"/outbox", "shop"), goTool("list", "-deps", "-f", ours))

	checkCheckout(t, []string{"producer", "viewer"}, filepath.Join(dir, "shop"), "ID")
}

func TestOtherLanguages(t *testing.T) {
	if !*languages {
		t.Skip(`needs psql, Node, Python and Java: run "make test-examples"`)
	}
	t.Parallel()
	jars := []string{"postgresql", "commons-logging", "aopalliance"}
	for _, part := range []string{"core", "beans", "aop", "context", "transaction", "jdbc"} {
		jars = append(jars, "spring3-"+part)
	}
	debian := "/usr/share/java/" + strings.Join(jars, ".jar:/usr/share/java/") + ".jar"
	classPath := cmp.Or(os.Getenv("CLASSPATH"), debian)

	for name, command := range map[string][]string{
		"psql":   {"psql", "URL", "-XqAt", "-v", "id=ID", "-f", "psql/checkout.sql"},
		"node":   {"node", "node/checkout.mjs", "ID"},
		"python": {*python, "python/checkout.py", "ID"},
		"java":   {"java", "-XX:TieredStopAtLevel=1", "-cp", classPath, "java/Checkout.java", "ID"},
		"spring": {"java", "-XX:TieredStopAtLevel=1", "-cp", classPath, "spring/Checkout.java", "ID"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkCheckout(t, []string{"producer"}, command[0], command[1:]...)
		})
	}
}

// checkCheckout runs an example as a role with the given levels. Its arguments may name ID and URL.
func checkCheckout(t *testing.T, levels []string, program string, args ...string) {
	w := relaytest.New(t)
	w.Exec("ALTER TABLE orders RENAME ref TO reservation_id")
	hotel := w.AddProvider(
		simulator.Config{Hook: simulator.Script{simulator.Create: {simulator.DropAfter}}.Hook()},
		simulator.Block{Extra: "write_back: {table: orders, id: id, status: status, ref: reservation_id}"})
	role, roleURL := pgtest.NewRole(t, w.URL)
	w.Exec("GRANT SELECT, INSERT ON orders TO " + role)
	w.Exec("SELECT outbox.grant_access($1, level) FROM unnest($2::text[]) level", role, levels)

	checkout := func(id string) (string, error) {
		command := exec.CommandContext(t.Context(), program)
		for _, arg := range args {
			command.Args = append(command.Args, cmp.Or(map[string]string{"ID": id, "id=ID": "id=" + id, "URL": roleURL}[arg], arg))
		}
		command.Env = append(os.Environ(), "DATABASE_URL="+roleURL, "JDBC_URL="+jdbcURL(t, roleURL))
		output, err := command.CombinedOutput()
		return strings.TrimSpace(string(output)), err
	}

	output, err := checkout(strings.Repeat("k", 256))
	require.Error(t, err, output)
	require.Contains(t, output, "key has 256 characters")
	assert.Zero(t, w.Count("SELECT count(*) FROM orders"), "the order and its enqueue share a transaction")

	const id = "o'1"
	start := time.Now()
	output, err = checkout(id)
	require.NoError(t, err, output)
	assert.Equal(t, id+" PENDING", output, "no relay runs yet")
	assert.GreaterOrEqual(t, time.Since(start), 3*time.Second, "it waits for the answer")

	w.StartRelay()
	w.Await("the example, run again for the same order, reads the answer", func() bool {
		output, err = checkout(id)
		require.NoError(t, err, output)
		return strings.Contains(output, "CONFIRMED")
	})
	bookings := hotel.Bookings(id)
	require.Len(t, bookings, 1, "although the first answer was lost, and the order was placed twice")
	assert.Equal(t, id+" CONFIRMED "+bookings[0].Ref, output)
}

func jdbcURL(t *testing.T, databaseURL string) string {
	address, err := url.Parse(databaseURL)
	require.NoError(t, err)
	password, _ := address.User.Password()
	login := url.Values{"user": {address.User.Username()}, "password": {password}}
	return "jdbc:postgresql://" + address.Host + address.Path + "?" + login.Encode()
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
