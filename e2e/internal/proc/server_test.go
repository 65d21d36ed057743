package proc

import (
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestServerKeepsPortAndDataAcrossFaults(t *testing.T) {
	s := Run(t, Options{Program: Valkey, Args: []string{"--appendonly", "yes", "--appendfsync", "always"}})
	s.Must(t, "SET", "k", "v")

	conn := s.Connect(t)
	conn.Timeout = 20 * time.Millisecond
	if err := s.Freeze(); err != nil {
		t.Fatal(err)
	}
	if reply, err := conn.Do("PING"); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a frozen server answered %s, %v", reply, err)
	}
	if err := errors.Join(s.Thaw(), s.WaitReady(), s.Restart()); err != nil {
		t.Fatal(err)
	}
	if got := s.Must(t, "GET", "k").Text; got != "v" {
		t.Errorf("after a restart k is %q", got)
	}
	if err := s.Terminate(); err != nil {
		t.Error(err)
	}
}

func TestAPasswordDoesNotHideThatAServerLoads(t *testing.T) {
	s := Run(t, Options{Args: []string{"--requirepass", "secret", "--appendonly", "no"}})
	s.StallLoading(t)
	if err := s.Launch(); err != nil {
		t.Fatal(err)
	}
	Eventually(t, "it answers", func() error {
		_, err := s.Do("PING")
		return err
	})
	if s.ready() == nil {
		t.Error("it passes for ready")
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	Tool(t, "valkey-server")
	_, err := Start(Options{Program: Valkey, Args: []string{"--port", "many"}})
	if err == nil || !strings.Contains(err.Error(), "FATAL CONFIG FILE ERROR") {
		t.Errorf("got %v", err)
	}
}

func TestReservedPortsAreExclusive(t *testing.T) {
	held, err := ReservePorts(3)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	rival := &Ports{First: held.First + 2}
	defer rival.Release()
	if rival.claim(1) == nil {
		t.Error("a reserved port was claimed again")
	}
}

func TestAPortThatIsInUseIsNotReserved(t *testing.T) {
	ports, err := ReservePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	defer ports.Release()
	listener, err := net.Listen("tcp", address(loopback, ports.First))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if probe(ports.First) == nil {
		t.Error("it passes for free")
	}
}
