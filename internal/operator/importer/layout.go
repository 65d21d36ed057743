package importer

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
	"shoal/slots"
)

// askTimeout bounds a question that another node could answer as well.
const askTimeout = 2 * time.Second

type slotSet [slots.Count]bool

func everySlot() *slotSet {
	var set slotSet
	for slot := range set {
		set[slot] = true
	}
	return &set
}

// layout is one node's answer to CLUSTER SLOTS.
type layout struct {
	// owners holds the address of each slot's master, or "".
	owners [slots.Count]string
	// masters and nodes hold addresses; nodes has the replicas too.
	masters, nodes []string
	ids            []string
}

func readLayout(ctx context.Context, dialer *remote.Dialer, address string) (*layout, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	ranges, err := dialer.Client(address).ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS
	if err != nil {
		return nil, remote.Explain(address, err)
	}
	l := &layout{}
	for _, r := range ranges {
		if len(r.Nodes) == 0 || r.Start < 0 || r.End >= slots.Count {
			return nil, fmt.Errorf("%s gave a faulty answer to CLUSTER SLOTS", address)
		}
		for _, node := range r.Nodes {
			if !slices.Contains(l.ids, node.ID) {
				l.ids, l.nodes = append(l.ids, node.ID), append(l.nodes, reach(node, address))
			}
		}
		master := reach(r.Nodes[0], address)
		if !slices.Contains(l.masters, master) {
			l.masters = append(l.masters, master)
		}
		for slot := r.Start; slot <= r.End; slot++ {
			l.owners[slot] = master
		}
	}
	return l, nil
}

// movesKeys looks for the marks of a key-by-key move, which only a master itself shows.
func movesKeys(ctx context.Context, dialer *remote.Dialer, master string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	nodes, err := dialer.Client(master).ClusterNodes(ctx).Result()
	return strings.Contains(nodes, "->-") || strings.Contains(nodes, "-<-"), remote.Explain(master, err)
}

// reach returns a node's address. One without a host is on the host that was asked.
func reach(node redis.ClusterNode, asked string) string {
	host, port, _ := net.SplitHostPort(node.Addr) // go-redis joined them
	if host == "" {
		host, _, _ = net.SplitHostPort(asked)
	}
	return net.JoinHostPort(host, port)
}

func (l *layout) slotsOf(master string) *slotSet {
	var set slotSet
	for slot, owner := range l.owners {
		set[slot] = owner == master
	}
	return &set
}

func (l *layout) checkCovered(address string) error {
	if slot := slices.Index(l.owners[:], ""); slot >= 0 {
		return fmt.Errorf("slot %d has no master in the cluster of %s: create or mend the cluster first", slot, address)
	}
	return nil
}
