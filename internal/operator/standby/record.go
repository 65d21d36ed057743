// Package standby keeps one cluster as a copy of another, and promotes it.
//
// The standby's topology has its record: whom it follows, and a term. Only the tool
// that committed the present term may write, which fences every other. The position
// in the source's feed is in the standby's data, and changes in one transaction with
// each batch of writes. So a tool keeps no state, and may be killed at any moment.
package standby

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/observe/status"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

// askTimeout bounds a question that can be asked again, or of another node.
const askTimeout = 2 * time.Second

// errChanged means that the record may not be as it was read, and that whoever meant to replace it should look again.
var errChanged = errors.New("the standby's record has changed meanwhile")

// openCluster checks an address that the user gave, and returns the topology there.
func openCluster(ctx context.Context, dialer *remote.Dialer, address string) (*topology.Topology, error) {
	if _, err := dialer.Node(ctx, address); err != nil {
		return nil, err
	}
	return readTopology(ctx, dialer, address)
}

func readTopology(ctx context.Context, dialer *remote.Dialer, address string) (*topology.Topology, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	known, err := status.ReadKnowledge(ctx, dialer.Client(address))
	return known.Topology, remote.Explain(address, err)
}

// setRecord commits the record of the next term, through the node at address.
func setRecord(ctx context.Context, dialer *remote.Dialer, address string, record topology.Standby) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	switch err = dialer.Client(address).Do(ctx, "CLUSTER", "SET-STANDBY", text).Err(); {
	case redis.HasErrorPrefix(err, string(topology.ErrStale)):
		return errChanged
	case redis.HasErrorPrefix(err, "unknown subcommand"):
		return fmt.Errorf("%s runs a release that has no standby: upgrade every node of its cluster first (%w)", address, err)
	}
	return remote.Explain(address, err)
}

// liftFence lets the clients of a Fenced cluster write again.
func liftFence(ctx context.Context, dialer *remote.Dialer, address string, fence topology.Standby) error {
	fence.Term, fence.State = fence.Term+1, topology.Promoted
	return setRecord(ctx, dialer, address, fence)
}

// isRefusal tells a node's no from a failure that may pass.
func isRefusal(err error) bool { return replay.HasCode(err, "ERR", "NOPERM", "NOAUTH", "WRONGPASS") }

// promotionID names a promotion to the operator.
func promotionID(record topology.Standby) string { return fmt.Sprintf("%.8s", record.Holder) }

func spellTime(unixMillis int64) string {
	return time.UnixMilli(unixMillis).UTC().Format("2006-01-02T15:04:05.000Z")
}
