package manual_test

import (
	"os/exec"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

func shoal(t *testing.T, args ...string) (output string, err error) {
	t.Helper()
	path, err := proc.Shoal.Path()
	if err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command(path, args...).CombinedOutput()
	return string(out), err
}

func TestHelpMayFollowASetting(t *testing.T) {
	if out, err := shoal(t, "server", "--port", "0", "--help"); err != nil || !strings.Contains(out, "Usage:") {
		t.Errorf("got %v and %q", err, out)
	}
}

func TestARefusedLoginSaysWhereThePasswordGoes(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--requirepass", "secret"}})
	if out, err := shoal(t, "cluster", "hotkeys", s.Addr()); err == nil || !strings.Contains(out, "SHOALCLI_AUTH") {
		t.Errorf("got %v and %q", err, out)
	}
}
