package operator

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
)

const (
	busOffset     = 10000
	highestPort   = math.MaxUint16 - busOffset
	maxLocalNodes = 256
	recordName    = "local.json"
	recordVersion = 1
)

// Shape is the size and place of a local cluster.
type Shape struct {
	Masters  int `json:"masters"`
	Replicas int `json:"replicas"` // of each master
	Port     int `json:"port"`     // the first of a consecutive run
}

func (s Shape) size() int { return s.Masters * (1 + s.Replicas) }

func (s Shape) validate() error {
	switch {
	case s.Masters < 1 || s.Replicas < 0:
		return errors.New("a cluster needs --masters of 1 or more, and --replicas of 0 or more")
	case max(s.Masters, s.Replicas) > maxLocalNodes || s.size() > maxLocalNodes:
		return fmt.Errorf("a local cluster has at most %d nodes", maxLocalNodes)
	}
	if highest := highestPort - s.size() + 1; s.Port < 1 || s.Port > highest {
		return fmt.Errorf("--port must be between 1 and %d, since each node also uses its port + %d", highest, busOffset)
	}
	return nil
}

// record is what a local cluster's directory says of itself.
type record struct {
	Version int `json:"version"`
	Shape
	// Formed is set once the nodes have been joined. From then on the topology
	// is theirs, whatever the shape was.
	Formed bool `json:"formed"`
	// Ports are those of the nodes, once one has been added or removed.
	Ports []int `json:"ports,omitempty"`
	// Joining is the port of a node whose addition has begun and not ended.
	Joining int `json:"joining,omitempty"`
	// Settings are the last that a start was given, and Own what a node was added with besides.
	Settings []string         `json:"settings,omitempty"`
	Own      map[int][]string `json:"own,omitempty"`
	// Guards name the protections of the last start, wherever they came from: see config.Guards.
	Guards []string `json:"guards,omitempty"`
	// Offsets are those of the last start.
	Offsets
}

// Offsets say how far a node's http-port and proxy-port lie above its port. 0 means that it has none.
type Offsets struct {
	HTTPOffset  int `json:"httpOffset,omitempty"`
	ProxyOffset int `json:"proxyOffset,omitempty"`
}

func (o Offsets) check() error {
	near := func(a, b int) bool { return max(a-b, b-a) < maxLocalNodes }
	for flag, offset := range map[string]int{"--http-offset": o.HTTPOffset, "--proxy-offset": o.ProxyOffset} {
		if offset != 0 && (offset < maxLocalNodes || near(offset, busOffset)) {
			return fmt.Errorf("%s must be 0, or at least %d and that far from %d, to keep clear of the nodes' other ports", flag, maxLocalNodes, busOffset)
		}
	}
	if o.ProxyOffset != 0 && near(o.ProxyOffset, o.HTTPOffset) {
		return fmt.Errorf("--proxy-offset must be 0, or at least %d from --http-offset", maxLocalNodes)
	}
	return nil
}

// node returns the node on a port, with the settings and the further ports that it is to have.
func (r record) node(dir string, port int) localNode {
	node := localNodeAt(dir, port)
	node.settings = slices.Concat(r.Settings, r.Own[port])
	if r.HTTPOffset != 0 {
		node.httpPort = port + r.HTTPOffset
	}
	if r.ProxyOffset != 0 {
		node.proxyPort = port + r.ProxyOffset
	}
	return node
}

func (r record) ports() []int {
	ports := slices.Clone(r.Ports)
	if len(ports) == 0 {
		for i := range r.size() {
			ports = append(ports, r.Port+i)
		}
	}
	return ports
}

// members are the ports of the nodes that are known to have joined.
func (r record) members() []int {
	return slices.DeleteFunc(r.ports(), func(port int) bool { return port == r.Joining })
}

func readRecord(dir string) (r record, found bool, err error) {
	path := filepath.Join(dir, recordName)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, false, nil
	}
	if err != nil {
		return r, false, err
	}
	if err := json.Unmarshal(content, &r); err != nil {
		return r, false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if r.Version != recordVersion {
		return r, false, fmt.Errorf("%s has version %d, and this release reads version %d", path, r.Version, recordVersion)
	}
	if err := r.validate(); err != nil {
		return r, false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return r, true, nil
}

func (r record) write(dir string) error {
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, recordName)
	if err := os.WriteFile(path+".new", append(content, '\n'), 0o600); err != nil { // the settings may hold passwords
		return err
	}
	return os.Rename(path+".new", path)
}
