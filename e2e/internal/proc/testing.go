package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"shoal/e2e/internal/wire"
)

// shownLogLines is how much of the end of each log a failed test shows.
const shownLogLines = 80

// Run starts a server for a test and waits until it is ready. See Prepare.
func Run(t testing.TB, options Options) *Server {
	t.Helper()
	s := Prepare(t, options)
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	return s
}

// Prepare is New for a test, which is skipped if it asks for a missing peer. When
// the test ends the server is closed. Its log is shown if the test failed, and a
// panic or a data race in it fails the test.
func Prepare(t testing.TB, options Options) *Server {
	t.Helper()
	if options.Program == Valkey || options.Program == Redis {
		Tool(t, string(options.Program)+"-server")
	}
	s, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer s.Close()
		log := s.Log()
		if err := Crash(log); err != nil {
			t.Errorf("%s %v", s, err)
		} else if t.Failed() {
			lines := strings.SplitAfter(log, "\n")
			t.Logf("log of %s:\n%s", s, strings.Join(lines[max(0, len(lines)-shownLogLines):], ""))
		}
	})
	return s
}

// Crash returns the first panic or data race in a program's output, or nil.
func Crash(output string) error {
	for _, mark := range []string{"\npanic: ", "\nfatal error: ", "\nWARNING: DATA RACE"} {
		if _, report, found := strings.Cut("\n"+output, mark); found {
			return fmt.Errorf("crashed:%s%.6000s", mark, report)
		}
	}
	return nil
}

// Connect opens a connection that is closed when the test ends.
func (s *Server) Connect(t testing.TB) *wire.Conn {
	t.Helper()
	conn, err := s.Dial()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Must is Call that ends the test on an error.
func (s *Server) Must(t testing.TB, args ...string) wire.Reply {
	t.Helper()
	reply, err := s.Call(args...)
	if err != nil {
		t.Fatalf("%s: %v", s, err)
	}
	return reply
}

// Insist is Must for a command that is refused until something has happened, and that may be sent again.
func (s *Server) Insist(t testing.TB, args ...string) (reply wire.Reply) {
	t.Helper()
	Eventually(t, s.String()+" takes the command", func() (err error) {
		reply, err = s.Call(args...)
		return err
	})
	return reply
}

// StallLoading puts a pipe that nobody writes to in place of the snapshot, so that a
// start which reads it loads for ever.
func (s *Server) StallLoading(t testing.TB) {
	t.Helper()
	if err := syscall.Mkfifo(filepath.Join(s.Dir, "dump.rdb"), 0o600); err != nil {
		t.Fatal(err)
	}
}

// AwaitInfo waits until a field of INFO has a value.
func (s *Server) AwaitInfo(t testing.TB, field, want string) {
	t.Helper()
	Eventually(t, field+" is "+want, func() error {
		reply, err := s.Call("INFO")
		if got := reply.Info()[field]; err == nil && got != want {
			return fmt.Errorf("it is %q", got)
		}
		return err
	})
}

// AwaitLog waits until the log has a text. Shoal may act before its line has been written.
func (s *Server) AwaitLog(t testing.TB, text string) {
	t.Helper()
	Eventually(t, s.String()+" logs "+text, func() error {
		if !strings.Contains(s.Log(), text) {
			return errors.New("it has not")
		}
		return nil
	})
}

// ShoalPath is Shoal.Path that ends the test on an error.
func ShoalPath(t testing.TB) string {
	t.Helper()
	path, err := Shoal.Path()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Operator returns a run of "shoal cluster". It has no context, so a cleanup can use it.
func Operator(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(ShoalPath(t), append([]string{"cluster"}, args...)...)
}

// Operate runs "shoal cluster", and ends the test unless it succeeds or fails as
// expected, and prints want.
func Operate(t testing.TB, succeeds bool, want string, args ...string) {
	t.Helper()
	out, err := Operator(t, args...).CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(out), want) {
		t.Fatalf("%v: got %v and %q, want %q", args, err, out, want)
	}
}

// AwaitHealthy waits until "shoal cluster status" finds no fault, and prints want. A pause of a node or its disk is one, for a moment.
func AwaitHealthy(t testing.TB, address, want string) {
	t.Helper()
	Eventually(t, "the cluster is healthy", func() error {
		if out, err := Operator(t, "status", address).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			return errors.Join(err, fmt.Errorf("status prints %q, want %q", out, want))
		}
		return nil
	})
}

// Tool returns the path of a program on PATH, or calls Missing.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on PATH")
	}
	return path
}

// Missing skips a test that lacks a peer, a tool or a privilege. When CI is set it
// fails the test instead.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Eventually waits until check returns nil, and ends the test if Patience runs out.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	if err := Poll(Patience, check); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}
