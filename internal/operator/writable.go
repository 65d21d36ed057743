package operator

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
	"shoal/slots"
)

// awaitWritable waits until each of the nodes finds the cluster healthy, each
// replica among them is in step with its master, and every shard takes writes.
// It changes no data.
func (o *Operator) awaitWritable(ctx context.Context, nodes []string) error {
	ctx, cancel := o.bounded(ctx)
	defer cancel()
	for _, node := range nodes {
		if err := o.Dialer.Await(ctx, node, "be healthy", func(client *redis.Client) error {
			if err := expectField(client.ClusterInfo(ctx), "cluster_state", "ok"); err != nil {
				return err
			}
			replication := client.Info(ctx, "replication")
			if remote.Info(replication.Val()).Field("role") == "master" {
				return nil
			}
			return expectField(replication, "master_link_status", "up")
		}); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if err := o.Dialer.Await(ctx, node, "route writes", func(client *redis.Client) error {
			return o.tryWrites(ctx, client)
		}); err != nil {
			return err
		}
	}
	return nil
}

// tryWrites writes to each master that one node names. SET XX on a key that
// nobody uses passes every check of a write, and stores nothing.
func (o *Operator) tryWrites(ctx context.Context, router *redis.Client) error {
	ranges, err := router.ClusterSlots(ctx).Result() //nolint:staticcheck // most clients still route by it
	if err != nil {
		return err
	}
	covered, tried := 0, map[string]bool{}
	for _, r := range ranges {
		if len(r.Nodes) == 0 {
			continue
		}
		covered += r.End - r.Start + 1
		address := r.Nodes[0].Addr
		if tried[address] {
			continue
		}
		tried[address] = true
		if strings.HasPrefix(address, ":") { // a node that has met no other does not know its address
			address = router.Options().Addr
		}
		if err := o.Dialer.Client(address).SetXX(ctx, probeKey(r.Start, r.End), "", 0).Err(); err != nil {
			return err
		}
	}
	if covered < slots.Count {
		return errors.New("some slots have no owner")
	}
	return nil
}

// probeKey finds a key in a range of slots.
func probeKey(first, last int) string {
	for i := 0; ; i++ {
		key := "shoal-probe-5f0c1e7d9b3a-" + strconv.Itoa(i)
		if slot := int(slots.Of([]byte(key))); first <= slot && slot <= last {
			return key
		}
	}
}

func expectField(reply *redis.StringCmd, name, want string) error {
	info, err := reply.Result()
	if got := remote.Info(info).Field(name); err == nil && got != want {
		return fmt.Errorf("%s is %q", name, got)
	}
	return err
}
