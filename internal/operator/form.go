package operator

import (
	"context"
	"errors"
	"net/netip"
	"strconv"

	"github.com/redis/go-redis/v9"

	"shoal/slots"
)

// Form joins empty nodes into the planned cluster. Each step is retried until
// ctx ends, and a node answers OK to one that is already true, so a Form that
// was cut short can be run again.
func Form(ctx context.Context, plan Plan) error {
	c := clients{}
	defer c.close()
	for _, shard := range plan {
		if err := c.await(ctx, shard.Master, "take its slots", func(client *redis.Client) error {
			return client.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", shard.First, shard.Last).Err()
		}); err != nil {
			return err
		}
	}
	if err := c.introduce(ctx, plan.nodes()); err != nil {
		return err
	}
	for _, shard := range plan {
		for _, replica := range shard.Replicas {
			if err := c.await(ctx, replica, "follow "+shard.Master.String(), func(client *redis.Client) error {
				id, err := c.of(shard.Master).ClusterMyID(ctx).Result()
				if err != nil {
					return err
				}
				return client.ClusterReplicate(ctx, id).Err()
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// introduce has every node meet the first, and waits until all know all.
func (c clients) introduce(ctx context.Context, nodes []netip.AddrPort) error {
	host := nodes[0]
	for _, node := range nodes[1:] {
		if err := c.await(ctx, node, "meet "+host.String(), func(client *redis.Client) error {
			return client.ClusterMeet(ctx, host.Addr().String(), strconv.Itoa(int(host.Port()))).Err()
		}); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if err := c.await(ctx, node, "know the other nodes", func(client *redis.Client) error {
			return expectField(client.ClusterInfo(ctx), "cluster_known_nodes", strconv.Itoa(len(nodes)))
		}); err != nil {
			return err
		}
	}
	return nil
}

// AwaitWritable waits until each of the nodes finds the cluster healthy, each
// replica among them is in step with its master, and every shard takes writes.
// It changes no data.
func AwaitWritable(ctx context.Context, nodes []netip.AddrPort) error {
	c := clients{}
	defer c.close()
	for _, node := range nodes {
		if err := c.await(ctx, node, "be healthy", func(client *redis.Client) error {
			if err := expectField(client.ClusterInfo(ctx), "cluster_state", "ok"); err != nil {
				return err
			}
			replication := client.Info(ctx, "replication")
			if infoField(replication.Val(), "role") == "master" {
				return nil
			}
			return expectField(replication, "master_link_status", "up")
		}); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if err := c.await(ctx, node, "route writes", func(client *redis.Client) error {
			return c.tryWrites(ctx, client)
		}); err != nil {
			return err
		}
	}
	return nil
}

// tryWrites writes to each master that one node names. SET XX on a key that
// nobody uses passes every check of a write, and stores nothing.
func (c clients) tryWrites(ctx context.Context, router *redis.Client) error {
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
		master, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		if err := c.of(master).SetXX(ctx, probeKey(r.Start, r.End), "", 0).Err(); err != nil {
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
