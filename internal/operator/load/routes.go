package load

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"shoal/internal/wire/remote"
	"shoal/slots"
)

// askTimeout is how long a frozen node delays a refresh.
const askTimeout = time.Second

// routes knows the master of each slot. It is safe for concurrent use.
type routes struct {
	dialer *remote.Dialer

	mu      sync.Mutex
	masters [slots.Count]string
	// nodes can be asked for the map. They take turns, since one may be cut off
	// and have an old one.
	nodes []string
	turn  int
}

// A route is the way of one key to its master.
type route struct {
	slot slots.Slot
	// redirect is where the last reply pointed, and asking says that it was an ASK.
	redirect string
	asking   bool
}

// address names some node even for a slot with no master: its reply says why.
func (r *routes) address(to route) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case to.redirect != "":
		return to.redirect
	case r.masters[to.slot] != "":
		return r.masters[to.slot]
	}
	return r.nodes[r.turn%len(r.nodes)]
}

func (r *routes) refresh(ctx context.Context) error {
	r.mu.Lock()
	r.turn++
	asked := r.nodes[r.turn%len(r.nodes)]
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	ranges, err := r.dialer.Client(asked).ClusterSlots(ctx).Result() //nolint:staticcheck // most clients still route by it
	if err != nil {
		return remote.Explain(asked, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, span := range ranges {
		for i, node := range span.Nodes {
			address := resolve(node.Addr, asked)
			if !slices.Contains(r.nodes, address) {
				r.nodes = append(r.nodes, address)
			}
			for slot := max(span.Start, 0); i == 0 && slot <= min(span.End, slots.Count-1); slot++ {
				r.masters[slot] = address
			}
		}
	}
	return nil
}

// resolve completes an address that a node gave: no host means the node's own,
// and an IPv6 host comes without brackets.
func resolve(address, from string) string {
	colon := strings.LastIndexByte(address, ':')
	host, port := strings.Trim(address[:max(colon, 0)], "[]"), address[colon+1:]
	if host == "" {
		host, _, _ = net.SplitHostPort(from) // it has been dialled
	}
	return net.JoinHostPort(host, port)
}
