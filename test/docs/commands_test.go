package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

// commandsIn returns the words of each command in a script. Variables are empty.
func commandsIn(t *testing.T, script string) (commands [][]string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	require.NoError(t, err, script)
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() != "eval" {
			words, err := expand.Fields(&expand.Config{Env: expand.ListEnviron("HOME=/home")}, call.Args...)
			require.NoError(t, err, script)
			commands = append(commands, words)
		}
		return true
	})
	return commands
}

var commandSpan = regexp.MustCompile(`^(outbox-relay|make|go|kubectl|psql|node|python3|java) [a-z"-]`)

func TestCommandsAreRight(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			scripts := p.blocks["sh"]
			for _, span := range p.spans {
				if commandSpan.MatchString(span) {
					scripts = append(scripts, span)
				}
			}
			for _, words := range commandsIn(t, strings.Join(scripts, "\n")) {
				checkCommand(t, words[0], words[1:])
			}
		})
	}
}

var pathInCheckout = regexp.MustCompile(`^(\./|(deploy|examples)/)[\w/.-]*\w$`)

func checkCommand(t *testing.T, program string, args []string) {
	t.Helper()
	for _, arg := range args {
		if pathInCheckout.MatchString(arg) {
			_, err := os.Stat(filepath.Join(root, arg))
			assert.NoError(t, err, args)
		}
	}
	switch program {
	case "outbox-relay":
		// Only a mention of a command needs no more arguments, and only the demo would get anywhere.
		if len(args) == 1 || args[0] == "demo" {
			args = append(args, "--help")
		}
		output, code := runAlone(t, args...)
		assert.Contains(t, []int{0, 1}, code, "outbox-relay %q: %s", args, output)
	case "make":
		dryRun := exec.CommandContext(t.Context(), "make", append([]string{"--dry-run", "--directory", root}, args...)...)
		output, err := dryRun.CombinedOutput()
		assert.NoError(t, err, "make %q: %s", args, output)
		for _, arg := range args {
			if name, value, isVariable := strings.Cut(arg, "="); isVariable {
				assert.Contains(t, string(output), value, "make %q ignores %s", args, name)
			}
		}
	case "docker":
		if args[0] == "compose" && (args[1] == "exec" || args[1] == "kill") {
			assert.Contains(t, composeServices(t), args[2])
			if len(args) > 3 {
				checkCommand(t, args[3], args[4:])
			}
		}
	case "go", "kubectl", "psql", "node", "python3", "java", "htpasswd", "jq", "source":
		// Other people's programs: the syntax and the paths have been checked.
	default:
		t.Errorf("no test checks the command %s %q", program, args)
	}
}

// runAlone gives the binary no configuration and no database, so it fails with 1 after it has read its arguments.
func runAlone(t *testing.T, args ...string) (output string, code int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), relaytest.Binary(t), args...)
	command.Dir, command.Env = t.TempDir(), []string{"GORACE=atexit_sleep_ms=0"}
	printed, err := command.CombinedOutput()
	require.NotNil(t, command.ProcessState, err)
	return string(printed), command.ProcessState.ExitCode()
}

func TestAWrongCommandLineWouldBeNoticed(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"stat --help", "run --lisen :80", "run --log-format xml", "probe hotel"} {
		_, code := runAlone(t, strings.Fields(line)...)
		assert.Greater(t, code, 1, line)
	}
}

func TestFlagsAndVariablesAgreeWithTheProgram(t *testing.T) {
	t.Parallel()
	var help string
	for _, command := range []string{"run", "migrate", "recover", "pause"} {
		output, _ := runAlone(t, command, "--help")
		help += output
	}
	documented := read(t, "docs/operations.md") + read(t, "docs/console.md") + read(t, "docs/cli.md")
	flags := regexp.MustCompile(`--[a-z-]+`).FindAllString(help, -1)
	require.NotEmpty(t, flags)
	for _, flag := range flags {
		assert.Contains(t, documented, flag)
	}
	for _, p := range manual(t) {
		for _, variable := range regexp.MustCompile(`OUTBOX_[A-Z_]+`).FindAllString(read(t, p.name), -1) {
			assert.Regexp(t, `\$`+variable+`\b`, help, p.name)
		}
	}
}
