package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shoal/e2e/internal/wire"
)

// Options says how to start a server. The zero value is Shoal with its defaults.
type Options struct {
	Program Program
	// Executable, if set, is another build of the program, such as an earlier release.
	Executable string
	// Args are settings, as in "--appendonly", "no".
	Args []string
	// Seeds, if set, make it a Shoal proxy for the cluster of these nodes.
	Seeds []string
	// ConfigFile is a redis.conf to start from.
	ConfigFile string
	// Host is the address to bind and to dial: 127.0.0.1 unless set.
	Host string
	// Port is the client port: a free one unless set.
	Port int
	// Dir is the data directory: a new one, which Close removes, unless set.
	Dir string
	// Wrapper is a command that execs the server, as in "taskset", "-c", "0".
	Wrapper []string
	// Env holds more NAME=value pairs for the environment.
	Env []string
}

// Server is a server with its port, directory and log, which all last across restarts.
type Server struct {
	// Options has its defaults filled in. A change takes effect at the next start.
	Options
	// Child is the latest process.
	*Child

	scratch string
	ports   *Ports
}

// New reserves a port and a directory for a server, and does not start it.
func New(options Options) (*Server, error) {
	scratch, err := os.MkdirTemp("", "shoal-e2e-")
	if err != nil {
		return nil, err
	}
	s := &Server{Options: options, scratch: scratch}
	s.Program = cmp.Or(s.Program, Shoal)
	s.Host = cmp.Or(s.Host, loopback)
	s.Dir = cmp.Or(s.Dir, filepath.Join(scratch, "data"))
	err = os.MkdirAll(s.Dir, 0o750)
	if err == nil && s.Port == 0 {
		if s.ports, err = ReservePorts(1); err == nil {
			s.Port = s.ports.First
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Start starts a new server and waits until it is ready. The caller must Close it.
func Start(options Options) (*Server, error) {
	s, err := New(options)
	if err != nil {
		return nil, err
	}
	if err := s.Restart(); err != nil {
		err = fmt.Errorf("%w; its log:\n%s", err, s.Log())
		s.Close()
		return nil, err
	}
	return s, nil
}

// Restart is Launch, then WaitReady.
func (s *Server) Restart() error {
	if err := s.Launch(); err != nil {
		return err
	}
	return s.WaitReady()
}

// Launch kills the server's process, if it has one, and starts another without
// waiting for it.
func (s *Server) Launch() error {
	if s.Child != nil {
		s.Kill()
	}
	line, err := s.commandLine()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := fmt.Fprintln(log, "$", wire.Format(line)); err != nil {
		return err
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
	cmd.Env = append(os.Environ(), s.Env...)
	child, err := Spawn(cmd)
	if err != nil {
		return err
	}
	s.Child = child
	return nil
}

func (s *Server) commandLine() ([]string, error) {
	path, err := s.Program.Path()
	if err != nil {
		return nil, err
	}
	line := append(slices.Clone(s.Wrapper), cmp.Or(s.Executable, path))
	if s.Seeds != nil {
		return slices.Concat(line, []string{"proxy", "--bind", s.Host, "--port", strconv.Itoa(s.Port)}, s.Args, s.Seeds), nil
	}
	if s.Program == Shoal {
		line = append(line, "server")
	}
	if s.ConfigFile != "" {
		line = append(line, s.ConfigFile)
	}
	line = append(line, "--bind", s.Host, "--port", strconv.Itoa(s.Port), "--dir", s.Dir)
	return append(line, s.Args...), nil
}

// WaitReady waits until the server has loaded its data and answers. It fails at
// once if the process ends.
func (s *Server) WaitReady() error {
	err := Poll(Patience, func() error {
		if !s.Running() {
			return nil
		}
		return s.ready()
	})
	if !s.Running() {
		err = cmp.Or(s.Wait(), errors.New("exit status 0"))
	}
	if err != nil {
		return fmt.Errorf("%s did not start: %w", s, err)
	}
	return nil
}

// readyLine is what a server or a proxy logs once it has started.
var readyLine = regexp.MustCompile(`(?i)ready (for clients|to accept connections)`)

func (s *Server) ready() error {
	reply, err := s.Do("PING")
	if err != nil {
		return err
	}
	// Another refusal, such as NOAUTH, comes before LOADING and would hide it.
	if strings.HasPrefix(reply.Text, "LOADING") || reply.Err() != nil && !readyLine.MatchString(s.LatestLog()) {
		return reply.Err()
	}
	return nil
}

// Addr returns the client address, as host:port.
func (s *Server) Addr() string { return address(s.Host, s.Port) }

func (s *Server) String() string { return fmt.Sprintf("%s at %s", s.Program, s.Addr()) }

// Dial opens a connection to the server.
func (s *Server) Dial() (*wire.Conn, error) { return wire.Dial(s.Addr()) }

// Do runs wire.Conn.Do on a connection of its own: an error reply is a Reply.
func (s *Server) Do(args ...string) (wire.Reply, error) { return s.once((*wire.Conn).Do, args) }

// Call runs wire.Conn.Call on a connection of its own: an error reply is an error.
func (s *Server) Call(args ...string) (wire.Reply, error) { return s.once((*wire.Conn).Call, args) }

func (s *Server) once(run func(*wire.Conn, ...string) (wire.Reply, error), args []string) (wire.Reply, error) {
	conn, err := s.Dial()
	if err != nil {
		return wire.Reply{}, err
	}
	defer conn.Close()
	return run(conn, args...)
}

// Log returns all that the server's processes have printed.
func (s *Server) Log() string {
	log, err := os.ReadFile(s.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// LatestLog returns what the latest process has printed, without its command line.
func (s *Server) LatestLog() string {
	log := "\n" + s.Log()
	_, printed, _ := strings.Cut(log[strings.LastIndex(log, "\n$ ")+1:], "\n")
	return printed
}

func (s *Server) logPath() string { return filepath.Join(s.scratch, "log") }

// Close kills the server and gives up its port, log and directory.
func (s *Server) Close() {
	if s.Child != nil {
		s.Kill()
	}
	if s.ports != nil {
		s.ports.Release()
	}
	_ = os.RemoveAll(s.scratch)
}
