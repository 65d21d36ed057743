// Package shipping_test tries what users install: the program, and the files under
// deploy/. It uses no container engine. It reads each container's command and
// settings out of the files, and runs them in a network namespace.
package shipping_test

import (
	"os"
	"os/exec"
	"testing"

	"shoal/e2e/internal/rig"
)

const root = "../../.."

func TestMain(m *testing.M) {
	rig.EnterNetwork()
	os.Exit(m.Run())
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(root + "/" + path)
	rig.Check(t, err)
	return string(text)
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
