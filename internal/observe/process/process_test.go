package process

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/config"
)

func open(t *testing.T, args ...string) (*Process, *config.Store) {
	t.Helper()
	store, err := config.Load(append([]string{"--dir", t.TempDir(), "--logfile", "log"}, args...), nil)
	if err != nil {
		t.Fatal(err)
	}
	p, err := Open(store)
	if err != nil {
		t.Fatal(err)
	}
	return p, store
}

func read(t *testing.T, store *config.Store, name string) string {
	t.Helper()
	content, err := os.ReadFile(store.Current().Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestIgnoredSettingsGiveOneWarning(t *testing.T) {
	_, store := open(t, "--hz", "20", "--activedefrag", "yes")
	if log := read(t, store, "log"); strings.Count(log, "\n") != 1 || !strings.Contains(log, `"activedefrag hz"`) {
		t.Errorf("log = %q", log)
	}
}

func TestLogFollowsLevelAndRotation(t *testing.T) {
	p, store := open(t, "--loglevel", "warning")
	p.Logger.Info("hidden")
	if log := read(t, store, "log"); log != "" {
		t.Errorf("log = %q, want nothing", log)
	}
	if err := store.Set(config.Pair{Name: "loglevel", Value: "notice"}); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(store.Current().Path("log")); err != nil {
		t.Fatal(err)
	}
	p.Logger.Info("shown", "name", "two\nlines")
	if log := read(t, store, "log"); strings.Count(log, "\n") != 1 || !strings.Contains(log, "shown") {
		t.Errorf("log = %q, want one line", log)
	}
}

func TestUnwritableLogStopsTheStart(t *testing.T) {
	store, err := config.Load([]string{"--logfile", filepath.Join(t.TempDir(), "missing", "log")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(store); err == nil || !strings.HasPrefix(err.Error(), "logfile: ") {
		t.Errorf("Open = %v", err)
	}
}

func TestPidFileLastsUntilClose(t *testing.T) {
	p, store := open(t, "--pidfile", "pid")
	if got := read(t, store, "pid"); got != strconv.Itoa(os.Getpid())+"\n" {
		t.Errorf("pid file = %q", got)
	}
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(store.Current().Path("pid")); !os.IsNotExist(err) {
		t.Errorf("after Close: %v", err)
	}
}
