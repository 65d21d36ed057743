package gossip

import (
	"fmt"
	"net/netip"
	"strings"
)

// Peer is what a node announces about itself.
type Peer struct {
	// ID and Cluster each have 1 to 64 letters, digits, dashes or underscores.
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	// Addr is the address of the node's bus.
	Addr netip.AddrPort `json:"addr"`
	// ClientPort is where clients connect, on the same IP.
	ClientPort uint16 `json:"clientPort"`
	// Hostname is optional, and has at most 255 bytes.
	Hostname string `json:"hostname,omitempty"`
	// Version orders the announcements of one node. It grows at each start
	// and at each change.
	Version uint64 `json:"version"`
	// Process tells the runs of one node apart. Protocol 1 has none.
	Process string `json:"process,omitempty"`
}

const (
	hexDigits = "0123456789abcdef"
	idLetters = hexDigits + "ghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"
)

// consistsOf keeps an announcement within memberlist's 512 bytes of metadata, past
// which it panics, and makes its fields safe to print in a protocol line.
func consistsOf(text, letters string, limit int) bool {
	return len(text) <= limit && strings.TrimLeft(text, letters) == ""
}

func validID(id string) bool { return id != "" && consistsOf(id, idLetters, 64) }

// ValidHostname reports whether a node may announce a host name. It may be empty.
func ValidHostname(name string) bool { return consistsOf(name, idLetters+".", 255) }

func (p Peer) validate() error {
	ip := p.Addr.Addr()
	switch {
	case !validID(p.ID):
		return fmt.Errorf("node id %.80q is not 1 to 64 letters, digits or dashes", p.ID)
	case !validID(p.Cluster):
		return fmt.Errorf("cluster id %.80q is not 1 to 64 letters, digits or dashes", p.Cluster)
	case !ValidHostname(p.Hostname):
		return fmt.Errorf("hostname %.80q is not up to 255 letters, digits, dashes or dots", p.Hostname)
	case !consistsOf(p.Process, hexDigits, 32):
		return fmt.Errorf("process %.80q is not up to 32 hexadecimal digits", p.Process)
	case !ip.IsValid() || ip.IsUnspecified() || ip.Zone() != "" || p.Addr.Port() == 0:
		return fmt.Errorf("%.80q is not an address that other nodes can dial", p.Addr)
	}
	return nil
}

// sameProcess compares two announcements of one id. Where neither names its process, the address must do.
func (p Peer) sameProcess(q Peer) bool {
	return p.Process == q.Process && (p.Process != "" || p.Addr == q.Addr)
}

// name is the node's name in memberlist. It includes the address because
// memberlist refuses a known name at a new address for half a minute.
func (p Peer) name() string { return p.ID + "@" + p.Addr.String() }
