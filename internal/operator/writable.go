package operator

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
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
	m, err := slotmap.Read(ctx, router)
	if err != nil {
		return err
	}
	for _, shard := range m.Shards {
		master := router
		if shard.Master.Host != "" {
			master = o.Dialer.Client(shard.Master.Address)
		}
		if err := master.SetXX(ctx, probeKey(shard.Slots[0]), "", 0).Err(); err != nil {
			return err
		}
	}
	if m.Unowned() >= 0 {
		return errors.New("some slots have no owner")
	}
	return nil
}

// probeKey finds a key in a range of slots.
func probeKey(span slots.Range) string {
	for i := 0; ; i++ {
		key := "shoal-probe-5f0c1e7d9b3a-" + strconv.Itoa(i)
		if slot := slots.Of([]byte(key)); span.First <= slot && slot <= span.Last {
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
