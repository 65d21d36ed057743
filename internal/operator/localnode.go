package operator

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// localNode is one node of a local cluster, running or not.
//
// Its process inherits a lock on its pid file. So the file is locked exactly
// while that process lives, and a stale pid is never signalled.
type localNode struct {
	address  netip.AddrPort
	dir      string
	settings []string
	// httpPort and proxyPort are 0 for none.
	httpPort, proxyPort int
}

func localNodeAt(dir string, port int) localNode {
	return localNode{address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)), dir: filepath.Join(dir, strconv.Itoa(port))}
}

func (n localNode) pidPath() string { return filepath.Join(n.dir, "pid") }
func (n localNode) logPath() string { return filepath.Join(n.dir, "log") }

// pid returns the id of the node's process, or 0 when it is not running.
func (n localNode) pid() (int, error) {
	file, err := os.Open(n.pidPath())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return 0, err
	}
	var pid int
	if _, err := fmt.Fscan(file, &pid); err != nil || pid <= 1 {
		return 0, fmt.Errorf("%s is in use but holds no process id", n.pidPath())
	}
	return pid, nil
}

// checkPorts names a port that the node needs and something else holds.
func (n localNode) checkPorts(advice string) error {
	bus := netip.AddrPortFrom(n.address.Addr(), n.address.Port()+busOffset)
	busAdvice := fmt.Sprintf("it is the bus port of %d; %s", n.address.Port(), advice)
	if err := cmp.Or(checkTCP(n.address, advice), checkTCP(bus, busAdvice), n.checkOffset(n.httpPort, "--http-offset"), n.checkOffset(n.proxyPort, "--proxy-offset")); err != nil {
		return err
	}
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(bus))
	if err != nil {
		return portError(bus, err, busAdvice)
	}
	return socket.Close()
}

// checkOffset checks a port that a flag has placed.
func (n localNode) checkOffset(port int, flag string) error {
	advice := "start the cluster with another " + flag + ", or with 0 for no such port"
	switch {
	case port == 0:
		return nil
	case port > math.MaxUint16:
		return fmt.Errorf("there is no port %d: %s", port, advice)
	}
	return checkTCP(netip.AddrPortFrom(n.address.Addr(), uint16(port)), advice)
}

func checkTCP(address netip.AddrPort, advice string) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return portError(address, err, advice)
	}
	return listener.Close()
}

// firstLentPort is where Linux, by default, begins to take the ports of outgoing connections.
const firstLentPort = 32768

func portError(address netip.AddrPort, err error, advice string) error {
	if !errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	if address.Port() >= firstLentPort {
		advice += ". If nothing listens there, an outgoing connection has or lately had it: try again in a minute"
	}
	return fmt.Errorf("port %d is taken: %s", address.Port(), advice)
}

// start runs the node in a session of its own, out of the terminal's reach.
func (n localNode) start(server []string, encrypted bool) (*exec.Cmd, error) {
	if err := os.MkdirAll(n.dir, 0o750); err != nil {
		return nil, err
	}
	pidFile, err := os.OpenFile(n.pidPath(), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	defer pidFile.Close()
	if err := syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, fmt.Errorf("node %s is already running: %w", n.address, err)
	}
	if err := pidFile.Truncate(0); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(n.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	own := []string{"--port", strconv.Itoa(int(n.address.Port())), "--dir", n.dir, "--cluster-enabled", "yes"}
	if n.httpPort != 0 {
		own = append(own, "--http-port", strconv.Itoa(n.httpPort))
	}
	if n.proxyPort != 0 {
		own = append(own, "--proxy-port", strconv.Itoa(n.proxyPort))
	}
	if encrypted {
		own = append(own, "--tls-port", own[1], "--port", "0", "--tls-cluster", "yes")
	}
	cmd := exec.Command(server[0], slices.Concat(server[1:], n.settings, own)...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{pidFile}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(pidFile, cmd.Process.Pid); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return cmd, nil
}

// ended describes the end of the node's process, with its last words.
func (n localNode) ended(state *os.ProcessState) error {
	log, _ := os.ReadFile(n.logPath()) // without it, the state alone is reported
	text := strings.TrimSpace(string(log))
	return fmt.Errorf("node %s ended (%s); the last line of %s is: %s",
		n.address, state, n.logPath(), text[strings.LastIndexByte(text, '\n')+1:])
}

// stopTimeout leaves time for a handover and a last snapshot.
const stopTimeout = time.Minute

// signalAll ends the running nodes, waits for them, and says how many there were.
func signalAll(nodes []localNode, signal syscall.Signal) (int, error) {
	count := 0
	for _, node := range nodes {
		pid, err := node.pid()
		if err != nil {
			return count, err
		}
		if pid == 0 {
			continue
		}
		count++
		// A frozen process acts on a signal only once it is continued.
		for _, s := range []syscall.Signal{signal, syscall.SIGCONT} {
			if err := syscall.Kill(pid, s); err != nil && !errors.Is(err, syscall.ESRCH) {
				return count, fmt.Errorf("node %s, process %d: %w", node.address, pid, err)
			}
		}
	}
	deadline := time.Now().Add(stopTimeout)
	for _, node := range nodes {
		if err := node.awaitEnd(deadline); err != nil {
			return count, err
		}
	}
	return count, nil
}

func (n localNode) awaitEnd(deadline time.Time) error {
	for {
		pid, err := n.pid()
		if err != nil || pid == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("node %s, process %d, has not stopped; see %s", n.address, pid, n.logPath())
		}
		time.Sleep(pollInterval)
	}
}
