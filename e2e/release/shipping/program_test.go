package shipping_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/base/version"
	"shoal/internal/config"
)

func TestInstalledProgramNeedsNoClone(t *testing.T) {
	t.Parallel()
	rig.NeedNetwork(t)
	clone, err := filepath.Abs(root)
	rig.Check(t, err)
	home := t.TempDir()
	install := exec.Command("go", "install", "./cmd/shoal")
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+home)
	output(t, install)

	// The bus ports lie in the range for outgoing connections. This setting is the private network's own, and may be read-only.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_local_reserved_ports", []byte("40001-40006"), 0)
	// The program sees an empty folder where the clone was, and no Go.
	cmd := exec.Command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs none "$0"; exec env -i ./shoal cluster local`, clone)
	cmd.Dir = home
	const dashboard = "http://127.0.0.1:31001/"
	local := start(t, "shoal cluster local", cmd)
	proc.Eventually(t, "it prints the dashboard's address", func() error {
		if log := local.log(t); !strings.Contains(log, dashboard) {
			return errors.New(log)
		}
		return nil
	})
	client := connect(t, "127.0.0.1:30001", "")
	rig.Check(t, writeKeys(t.Context(), client))
	expectKeys(t, client)
	rig.Check(t, get(dashboard))
	rig.Check(t, local.Terminate())
}

func TestVersion(t *testing.T) {
	t.Parallel()
	want := "shoal " + version.Shoal + "\ncommit unknown\nbuilt with " + runtime.Version()
	if got := output(t, exec.Command(proc.ShoalPath(t), "version")); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want it to begin %q", got, want)
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"ver":                             "version :4",
		"cluster reb":                     "rebalance :4",
		"cluster create --ens":            "--ensure :4",
		"server --port 1 --cluster-node-": "--cluster-node-timeout :4",
		"server --activedefrag":           ":4", // it is ignored
		"server red":                      ":0", // files
	} {
		out, err := exec.Command(proc.ShoalPath(t), append([]string{"__completeNoDesc"}, strings.Fields(typed)...)...).Output()
		if got := strings.Join(strings.Fields(string(out)), " "); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", typed, got, err, want)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if script := output(t, exec.Command(proc.ShoalPath(t), "completion", shell)); !strings.Contains(script, "__complete") {
			t.Errorf("the script for %s does not ask the program:\n%s", shell, script)
		}
	}
}

func TestPackagedSettingsLoadWithoutAWarning(t *testing.T) {
	t.Parallel()
	shipped := read(t, "deploy/debian/shoal.conf")
	allOn := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(shipped, "$1")
	for text, isCluster := range map[string]bool{shipped: false, allOn: true} {
		file := filepath.Join(t.TempDir(), "shoal.conf")
		rig.Check(t, os.WriteFile(file, []byte(text), 0o600))
		settings, err := config.Load([]string{file, "--dir", "."}, nil)
		rig.Check(t, err)
		if got := settings.Current().ClusterEnabled; got != isCluster {
			t.Errorf("cluster-enabled is %v in:\n%s", got, text)
		}
		server := proc.Prepare(t, proc.Options{ConfigFile: file})
		server.EnableHTTP()
		rig.Check(t, server.Restart())
		expectNoWarning(t, server.Log())
	}
}

func expectNoWarning(t *testing.T, log string) {
	t.Helper()
	if warning := regexp.MustCompile(`level=(WARN|ERROR).*`).FindString(log); warning != "" {
		t.Errorf("the log has %s", warning)
	}
}
