// Package tool runs the commands of "shoal cluster" that go on until they are stopped. It imports proc.
package tool

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

// Run is one such command.
type Run struct {
	*proc.Child
	log *os.File
}

// Launch starts a command. The caller must Close it.
func Launch(cmd *exec.Cmd) (*Run, error) {
	log, err := os.CreateTemp("", "shoal-tool-")
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	child, err := proc.Spawn(cmd)
	if err != nil {
		return nil, errors.Join(err, log.Close(), os.Remove(log.Name()))
	}
	return &Run{child, log}, nil
}

// Close kills the command, and deletes its output.
func (r *Run) Close() {
	r.Kill()
	_, _ = r.log.Close(), os.Remove(r.log.Name()) // It may have been closed before.
}

// Output returns what the command has printed so far.
func (r *Run) Output() string {
	text, _ := os.ReadFile(r.log.Name())
	return string(text)
}

// Start runs "shoal cluster" with some arguments until the test ends.
func Start(t testing.TB, args ...string) *Run {
	t.Helper()
	return StartCommand(t, proc.Operator(t, args...))
}

// StartCommand is Launch for a test. The output is shown if that fails.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Run {
	t.Helper()
	r, err := Launch(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer r.Close()
		if err := proc.Crash(r.Output()); err != nil {
			t.Errorf("%v %v", cmd.Args, err)
		} else if t.Failed() {
			t.Logf("%v printed:\n%.8000s", cmd.Args[1:], r.Output())
		}
	})
	return r
}

// Says waits until the command has printed a text.
func (r *Run) Says(t testing.TB, text string) *Run {
	t.Helper()
	proc.Eventually(t, "the tool says "+text, func() error {
		running, out := r.Running(), r.Output()
		if strings.Contains(out, text) {
			return nil
		}
		if !running {
			t.Fatalf("the tool ended without saying %q:\n%s", text, out)
		}
		return fmt.Errorf("it said:\n%s", out)
	})
	return r
}

// Ends waits until the command has printed a text and ended, well or not.
func (r *Run) Ends(t testing.TB, well bool, text string) {
	t.Helper()
	if err := r.Says(t, text).Wait(); (err == nil) != well {
		t.Fatalf("the tool ended with %v:\n%s", err, r.Output())
	}
}

// Stop interrupts the command, which must then print a text and end well.
func (r *Run) Stop(t testing.TB, text string) {
	t.Helper()
	if err := r.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	r.Ends(t, true, text)
}
