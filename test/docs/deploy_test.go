package docs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/pgtest"
	"github.com/outbox-relay/outbox-relay/internal/relaytest"
	"github.com/outbox-relay/outbox-relay/internal/simulator"
	"github.com/outbox-relay/outbox-relay/outbox"
	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

var listenAddress = regexp.MustCompile(`listen=[\d.]*:\d+`)

// container stands in for the image: a process with its variables, whose /etc is a directory that holds
// only the given files, and which listens on free ports of loopback.
func container(t *testing.T, args, env []string, files map[string]string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	for path, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(dir+path), 0o700))
		require.NoError(t, os.WriteFile(dir+path, []byte(content), 0o600))
	}
	inside := strings.NewReplacer("=/etc/", "="+dir+"/etc/")
	command := exec.CommandContext(t.Context(), relaytest.Binary(t))
	for _, arg := range args {
		command.Args = append(command.Args, listenAddress.ReplaceAllString(inside.Replace(arg), "listen=127.0.0.1:0"))
	}
	fromImage := regexp.MustCompile(`OUTBOX_CONFIG=\S+`).FindString(read(t, "Dockerfile"))
	env = append(env, inside.Replace(fromImage), "OUTBOX_LISTEN=127.0.0.1:0", "GORACE=atexit_sleep_ms=0")
	command.Dir, command.Env = dir, env
	return command
}

type composeService struct {
	Command, Volumes []string
	Environment      map[string]string
}

func composeServices(t *testing.T) map[string]composeService {
	t.Helper()
	var file struct{ Services map[string]composeService }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "docker-compose.yml")), &file))
	return file.Services
}

func TestComposesServicesBookAsPlainProcesses(t *testing.T) {
	t.Parallel()
	databaseURL := pgtest.NewDatabase(t)
	hosts := map[string]string{composeServices(t)["shop"].Environment["DATABASE_URL"]: databaseURL}
	service := func(name string) *exec.Cmd {
		s, files := composeServices(t)[name], map[string]string{}
		for _, volume := range s.Volumes {
			paths := strings.Split(volume, ":")
			files[paths[1]] = read(t, paths[0])
		}
		var env []string
		for name, value := range s.Environment {
			env = append(env, name+"="+cmp.Or(hosts[value], value))
		}
		return container(t, s.Command, env, files)
	}

	hosts["http://simulator:8090"] = background(t, service("simulator")).await(`(http://[\d.:]+),`)
	succeeds(t, service("create-orders"))
	succeeds(t, service("migrate"))
	background(t, service("shop"))
	for _, replica := range []process{background(t, service("relay-1")), background(t, service("relay-2"))} {
		console := replica.await(`"url": "http://([\d.:]+)"`)
		status, _ := get(t, "http://"+console)
		assert.Equal(t, http.StatusUnauthorized, status)
		eventually(t, "the console shows a booking", func() bool {
			_, list := get(t, "http://demo:demo@"+console+"/reservations?status=CONFIRMED")
			return strings.Contains(list, "res_")
		})
		replica.await(`(the relay is running)`)
	}
}

type (
	podContainer struct {
		Args         []string
		Ports        []struct{ ContainerPort int }
		EnvFrom      []struct{ SecretRef struct{ Name string } }
		VolumeMounts []struct{ MountPath string }

		LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path string } }
	}
	podSpec struct {
		TerminationGracePeriodSeconds int
		InitContainers, Containers    []podContainer
	}
)

func TestTheKubernetesPodBooksAsPlainProcesses(t *testing.T) {
	t.Setenv("HOTEL_TOKEN", "a-secret")
	var deployment struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	asJSON, err := yaml.YAMLToJSON([]byte(read(t, "deploy/kubernetes/deployment.yaml")))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(asJSON, &deployment))
	pod := deployment.Spec.Template.Spec

	w := relaytest.New(t)
	w.Exec("ALTER TABLE orders RENAME ref TO reservation_id")
	hotel := w.AddProvider(simulator.Config{Token: "a-secret"}, simulator.Block{})
	file := strings.ReplaceAll(read(t, "deploy/kubernetes/relay.yaml"), sampleAPI, hotel.URL)
	secrets := map[string][]string{
		"outbox-relay-owner": {"DATABASE_URL=" + w.URL},
		"outbox-relay":       {"DATABASE_URL=" + w.RelayURL, "HOTEL_TOKEN=a-secret"},
	}
	command := func(c podContainer) *exec.Cmd {
		secret := c.EnvFrom[0].SecretRef.Name
		assert.Contains(t, read(t, "docs/deployment.md"), "kubectl create secret generic "+secret+" ")
		return container(t, c.Args, secrets[secret], map[string]string{c.VolumeMounts[0].MountPath + "/relay.yaml": file})
	}

	succeeds(t, command(pod.InitContainers[0]))
	main := pod.Containers[0]
	assert.Contains(t, main.Args, fmt.Sprint("--metrics-listen=:", main.Ports[0].ContainerPort))
	replica := background(t, command(main))
	replica.await(`(the relay is running)`)
	for _, path := range []string{main.LivenessProbe.HTTPGet.Path, main.ReadinessProbe.HTTPGet.Path} {
		status, _ := get(t, replica.await(`"metrics_url":"(http://[\d.:]+)`)+path)
		assert.Equal(t, http.StatusOK, status, path)
	}

	hotel.Order("o-1", simulator.HoldAfter)
	hotel.AwaitHeldCalls(1)
	require.NoError(t, replica.Process.Signal(syscall.SIGTERM))
	replica.await(`(the relay is stopping)`)
	hotel.Release()
	require.NoError(t, replica.Wait())
	assert.Equal(t, outbox.Confirmed, hotel.Get("o-1").Status)

	routes, err := config.Parse("relay.yaml", []byte(file))
	require.NoError(t, err)
	contract := routes[0].Provider.Contract()
	longestCall := max(contract.CreateTimeout, contract.LookupTimeout, contract.CancelTimeout)
	assert.Greater(t, time.Duration(pod.TerminationGracePeriodSeconds)*time.Second, longestCall+relay.DefaultStatementTimeout)
}
