package gossip

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"strings"

	"github.com/hashicorp/memberlist"
)

// metadata is the part of a Peer that is not in memberlist's name or label.
type metadata struct {
	ClientPort uint16 `json:"clientPort"`
	Hostname   string `json:"hostname,omitempty"`
	Version    uint64 `json:"version"`
	Process    string `json:"process,omitempty"`
}

func metadataOf(p Peer) metadata {
	return metadata{ClientPort: p.ClientPort, Hostname: p.Hostname, Version: p.Version, Process: p.Process}
}

// delegate takes the callbacks of one memberlist. They run under its lock, so
// they must not call it.
type delegate struct {
	ctx      context.Context // ends when the memberlist is replaced
	bus      *Bus
	self     Peer
	metadata []byte
}

func (d *delegate) peerOf(n *memberlist.Node) (Peer, error) {
	var meta metadata
	if err := json.Unmarshal(n.Meta, &meta); err != nil {
		return Peer{}, err
	}
	id, addrText, _ := strings.Cut(n.Name, "@")
	addr, err := netip.ParseAddrPort(addrText)
	if err != nil {
		return Peer{}, err
	}
	p := Peer{
		ID: id, Cluster: d.self.Cluster, Addr: addr,
		ClientPort: meta.ClientPort, Hostname: meta.Hostname, Version: meta.Version, Process: meta.Process,
	}
	return p, p.validate()
}

// NotifyAlive hears every claim that a node is alive. It feeds the address book
// because memberlist itself ignores a restarted node until it has refuted its
// old self, and a readmitted node that it still counts as a member.
func (d *delegate) NotifyAlive(n *memberlist.Node) error {
	if n.Name == d.self.name() {
		return nil
	}
	p, err := d.peerOf(n)
	if err != nil {
		return err
	}
	if d.ctx.Err() != nil || !d.bus.admit(p.ID) {
		return errors.New("not admitted")
	}
	d.bus.Learn(p)
	return nil
}

func (d *delegate) NotifyJoin(n *memberlist.Node)  { d.setAlive(n, true) }
func (d *delegate) NotifyLeave(n *memberlist.Node) { d.setAlive(n, false) }
func (d *delegate) NotifyUpdate(*memberlist.Node)  {}

func (d *delegate) setAlive(n *memberlist.Node, alive bool) {
	if d.ctx.Err() != nil {
		return
	}
	d.bus.book.setAlive(n.Name, alive)
	if p, err := d.peerOf(n); err == nil && p.ID != d.self.ID {
		d.bus.setSilent(p, !alive)
	}
}

func (d *delegate) NodeMeta(int) []byte { return d.metadata }

// Memberlist's broadcasts are small, lossy and unordered, so none are used.

func (d *delegate) NotifyMsg([]byte)                {}
func (d *delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (d *delegate) LocalState(bool) []byte          { return nil }
func (d *delegate) MergeRemoteState([]byte, bool)   {}
