package importer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// askTimeout bounds a question that another node could answer as well.
const askTimeout = 2 * time.Second

func readLayout(ctx context.Context, dialer *remote.Dialer, address string) (*slotmap.Map, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	m, err := slotmap.Read(ctx, dialer.Client(address))
	return m, remote.Explain(address, err)
}

// movesKeys looks for the marks of a key-by-key move, which only a master itself shows.
func movesKeys(ctx context.Context, dialer *remote.Dialer, master string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	nodes, err := dialer.Client(master).ClusterNodes(ctx).Result()
	return strings.Contains(nodes, "->-") || strings.Contains(nodes, "-<-"), remote.Explain(master, err)
}

func sameOwners(a, b *slotmap.Map) bool {
	return len(slots.Ranges(func(slot slots.Slot) bool { return a.Master(slot) != b.Master(slot) })) == 0
}

func checkCovered(m *slotmap.Map, address string) error {
	if slot := m.Unowned(); slot >= 0 {
		return fmt.Errorf("slot %d has no master in the cluster of %s: create or mend the cluster first", slot, address)
	}
	return nil
}
