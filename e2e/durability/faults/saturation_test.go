package faults

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/rig"
)

// It does not run beside other tests: it would starve their clusters.
func TestSaturatedClusterKeepsItsMastersAndReplicas(t *testing.T) {
	const (
		connections = 16 // to each master
		depth       = 256
		duration    = 8 * time.Second // two node timeouts
	)
	// Other packages share the cores, and may keep a node from running for the default lease.
	c := rig.Run(t, rig.Options{Replicas: 1, Args: []string{"--cluster-node-timeout", "4000"}})
	before := stability(t, c)

	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	var load errgroup.Group
	for _, tag := range rig.Tags {
		master, _ := c.MustShard(t, tag)
		var batch [][]string
		for i := range depth {
			batch = append(batch, []string{"SET", "{" + tag + "}" + strconv.Itoa(i), strings.Repeat("v", 64)})
		}
		for range connections {
			conn := master.Connect(t)
			load.Go(func() error {
				for ctx.Err() == nil {
					replies, err := conn.Pipeline(batch)
					if err != nil {
						return err
					}
					for _, reply := range replies {
						if err := reply.Err(); err != nil {
							return err
						}
					}
				}
				return nil
			})
		}
	}
	rig.Check(t, load.Wait())
	if after := stability(t, c); !maps.Equal(before, after) {
		t.Errorf("before the load:\n%v\nafter it:\n%v", before, after)
	}
}

// stability returns, by node, the figures that a failover or a dropped replica changes.
func stability(t *testing.T, c *rig.Cluster) map[string]string {
	figures := map[string]string{}
	for _, n := range c.Nodes {
		info := n.Must(t, "INFO", "replication", "stats").Info()
		for _, field := range []string{"role", "master_replid", "connected_slaves", "sync_full", "sync_partial_ok"} {
			if info[field] == "" {
				t.Fatalf("%s has no %s in INFO", n, field)
			}
			figures[n.Addr()] += " " + field + ":" + info[field]
		}
		figures[n.Addr()] += " master_link_status:" + info["master_link_status"]
	}
	return figures
}
