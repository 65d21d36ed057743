// Package shipping_test tries what users install: the program, and the files under
// deploy/. It uses no container engine. It reads each container's command and
// settings out of the files, and runs them in a network namespace.
package shipping_test

import (
	"os"
	"os/exec"
	"testing"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
)

const root = "../.."

// noNetwork is why the tests have no private network, if they have none.
var noNetwork error

func TestMain(m *testing.M) {
	// The build may need the network. If it fails, the first test says so.
	_, _ = proc.Shoal.Path()
	noNetwork = netns.Enter()
	os.Exit(m.Run())
}

func needNetwork(t *testing.T) {
	t.Helper()
	if noNetwork != nil {
		proc.Missing(t, noNetwork.Error())
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(root + "/" + path)
	check(t, err)
	return string(text)
}

func program(t *testing.T) string {
	t.Helper()
	path, err := proc.Shoal.Path()
	check(t, err)
	return path
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}
