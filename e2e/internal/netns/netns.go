// Package netns gives each server of a test a network namespace of its own, and
// cuts links between them with nftables. It imports nothing of Shoal.
//
// The program first moves into a private namespace, where it is the hub that
// every host can reach. The machine's own network is never touched, and all
// vanishes when the program ends.
package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
)

// insideMark is set in the environment of the process that Enter starts.
const insideMark = "E2E_PRIVATE_NETWORK"

// Hosts get addresses in 198.18.0.0/16, which is set aside for benchmarks.
const hubSetup = `mount -t tmpfs tmpfs /run
ip link set lo up
ip link add name hub type bridge
ip address add 198.18.0.1/16 dev hub
ip link set hub up`

var hostCount atomic.Int32

// Host is a network namespace with one address.
type Host struct {
	IP   string
	name string
}

// NewHost adds a host. The program must have called Enter.
func NewHost() (*Host, error) {
	if os.Getenv(insideMark) == "" {
		return nil, errors.New("not in a private network")
	}
	n := hostCount.Add(1)
	h := &Host{IP: fmt.Sprintf("198.18.%d.%d", 1+n/250, 1+n%250), name: fmt.Sprintf("host%d", n)}
	return h, shell(fmt.Sprintf(`ip netns add %[1]s
		ip link add name %[1]s up master hub type veth peer name eth0 netns %[1]s
		printf 'address add %[2]s/16 dev eth0\nlink set eth0 up\nlink set lo up\n' | ip -netns %[1]s -batch -`, h.name, h.IP))
}

// Wrapper returns a command that execs its arguments on the host.
func (h *Host) Wrapper() []string { return []string{"nsenter", "--net=/run/netns/" + h.name} }

// Isolate silently drops all traffic between the host and the others named, and
// restores the rest. With none named, it heals the host.
func (h *Host) Isolate(from ...*Host) error {
	var in, out strings.Builder
	for _, other := range from {
		fmt.Fprintf(&in, "ip saddr %s drop\n", other.IP)
		fmt.Fprintf(&out, "ip daddr %s drop\n", other.IP)
	}
	return h.filter(in.String(), out.String())
}

// Deafen is Isolate in one direction: what the host sends still arrives.
func (h *Host) Deafen(to ...*Host) error {
	var in strings.Builder
	for _, other := range to {
		fmt.Fprintf(&in, "ip saddr %s drop\n", other.IP)
	}
	return h.filter(in.String(), "")
}

func (h *Host) filter(in, out string) error {
	line := append(h.Wrapper(), "nft", "-f", "-")
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`flush ruleset
		table ip cut {
			chain incoming { type filter hook input priority 0
				%s}
			chain outgoing { type filter hook postrouting priority 0
				%s}
		}
		`, in, out))
	return run(cmd)
}

func shell(script string) error { return run(exec.Command("sh", "-ec", script)) }

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return nil
}
