package shipping_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// image is what the Dockerfile says of a container.
type image struct {
	entrypoint, command, env []string
	workdir                  string
}

func readImage(t *testing.T) (i image) {
	for line := range strings.Lines(read(t, "deploy/docker/Dockerfile")) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "FROM":
			i = image{}
		case "WORKDIR":
			i.workdir = rest
		case "ENTRYPOINT":
			rig.Check(t, json.Unmarshal([]byte(rest), &i.entrypoint))
		case "CMD":
			rig.Check(t, json.Unmarshal([]byte(rest), &i.command))
		case "ENV":
			for _, pair := range regexp.MustCompile(`\w+=("[^"]*"|\S*)`).FindAllString(rest, -1) {
				i.env = append(i.env, strings.ReplaceAll(pair, `"`, ""))
			}
		}
	}
	if !slices.Equal(i.entrypoint, []string{"shoal"}) {
		t.Fatalf("the entry point is %q", i.entrypoint)
	}
	return i
}

// on returns the command of a container. volume stands for its working directory.
func (i image) on(t *testing.T, host *netns.Host, volume string, args, env []string) *exec.Cmd {
	if args == nil {
		args = i.command
	}
	line := slices.Concat(host.Wrapper(), []string{proc.ShoalPath(t)}, args)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = volume, slices.Concat(i.env, env)
	return cmd
}

func newHost(t *testing.T) *netns.Host {
	host, err := netns.NewHost()
	rig.Check(t, err)
	return host
}

// process is a started command.
type process struct {
	*proc.Child
	logFile string
}

func start(t *testing.T, name string, cmd *exec.Cmd) process {
	log, err := os.CreateTemp(t.TempDir(), "log")
	rig.Check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	child, err := proc.Spawn(cmd)
	rig.Check(t, err)
	p := process{child, log.Name()}
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("log of %s:\n%.4000s", name, p.log(t))
		}
	})
	return p
}

func (p process) log(t *testing.T) string {
	log, err := os.ReadFile(p.logFile)
	rig.Check(t, err)
	return string(log)
}

func TestImageLetsOthersInOnlyWithAPassword(t *testing.T) {
	t.Parallel()
	rig.NeedNetwork(t)
	for password, want := range map[string]string{"": "DENIED", "open": "NOAUTH"} {
		host := newHost(t)
		server := start(t, "the image", readImage(t).on(t, host, t.TempDir(), nil, []string{"SHOAL_REQUIREPASS=" + password}))
		var reply wire.Reply
		proc.Eventually(t, "it answers", func() error {
			conn, err := wire.Dial(host.IP + ":6379")
			if err != nil {
				return err
			}
			defer conn.Close()
			reply, err = conn.Do("PING")
			return err
		})
		if !strings.HasPrefix(reply.Text, want) {
			t.Errorf("with the password %q, PING got %s", password, reply)
		}
		expectNoWarning(t, server.log(t))
		rig.Check(t, server.Terminate())
	}
}

func TestDockerfileBuildsWithTheModulesGo(t *testing.T) {
	release := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(t, "go.mod"))[1]
	if !strings.Contains(read(t, "deploy/docker/Dockerfile"), "FROM golang:"+release+" ") {
		t.Errorf("the Dockerfile does not build with Go %s", release)
	}
}
