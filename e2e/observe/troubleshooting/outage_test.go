package troubleshooting_test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/observe/status"
)

func healthy(seen status.Assessment) bool { return seen.Healthy }

func TestAdviceOnNodesThatAreDown(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Brisk: true, Masters: 1, Replicas: 3, Args: []string{"--cluster-replica-no-failover", "yes"}})
	old, seed := c.Nodes[0], c.Nodes[1]
	o := at(t, seed.Addr())
	old.Must(t, "SET", "k", "kept")
	o.await("all are in sync", healthy)
	old.Kill()
	o.await("it has failed", func(seen status.Assessment) bool { return seen.Shards[0].Master.Failed })
	o.mend("master-down")
	wantValue(t, c, "k", "kept")
	master, _ := c.MustShard(t, "k")
	master.AwaitLog(t, `new master" master=`+master.ID+"@"+master.Addr()+" was="+old.ID+"@"+old.Addr())
	master.AwaitLog(t, `newMaster=`+old.ID+"@"+old.Addr())
	o.advice("node-down")

	rig.Check(t, os.RemoveAll(old.Dir))
	rig.Check(t, os.Mkdir(old.Dir, 0o700))
	rig.Check(t, old.Restart())
	o.mend("node-replaced")
	o.await("the new node has its place", func(seen status.Assessment) bool { return seen.Healthy && len(seen.Shards[0].Replicas) == 3 })

	c.Without(old, seed, master)[0].Kill()
	o.mend("node-down")
}

func TestAdviceForAShardWithNoNodeLeft(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Brisk: true, Replicas: 1, Args: []string{"--cluster-allow-replica-migration", "no"}})
	master, replica := c.MustShard(t, "b")
	live, _ := c.MustShard(t, "a")
	o := at(t, live.Addr())
	master.Must(t, "SET", "b", "kept")
	o.await("all are in sync", healthy)
	kill := func() status.Assessment {
		rig.Check(t, replica.Freeze())
		master.Kill()
		replica.Kill()
		return o.await("both have failed", func(seen status.Assessment) bool {
			_, m := seen.Find(master.ID)
			_, r := seen.Find(replica.ID)
			return m.Failed && r.Failed && find(seen, "no-majority") == nil
		})
	}
	seen := kill()
	all := fmt.Sprint(seen.Risks)
	if strings.Contains(all, "not needed") || strings.Contains(all, "remove-node "+replica.ID) {
		t.Errorf("the replica, which may have the last copy, is given up: %s", all)
	}
	match(t, "the advice", find(seen, "master-down-no-heir").Advice, "^Start "+master.Addr()+" and "+replica.Addr()+" again")
	rig.Check(t, master.Restart())
	rig.Check(t, replica.Restart())
	o.await("it is whole", healthy)
	wantValue(t, c, "b", "kept")

	master, replica = c.MustShard(t, "b")
	kill()
	o.mend("master-down-no-heir")
	o.mend("node-down")
	wantValue(t, c, "b", "")
}

func TestAdviceWhenEveryAddressChanges(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Brisk: true})
	c.Nodes[1].Must(t, "SET", "c", "kept")
	ports, err := proc.ReservePorts(len(c.Nodes))
	rig.Check(t, err)
	t.Cleanup(ports.Release)
	for i, n := range c.Nodes {
		n.Kill()
		n.Port = ports.First + i
	}
	rig.Check(t, c.RestartAll())

	o := at(t, c.Nodes[0].Addr())
	seen := o.await("the move is noticed", func(seen status.Assessment) bool { return find(seen, "new-addresses") != nil })
	if all := fmt.Sprint(seen.Risks); strings.Contains(all, "TAKEOVER") || strings.Contains(all, "remove-node") {
		t.Errorf("the advice gives up nodes that run: %s", all)
	}
	for _, n := range c.Nodes[1:] {
		o.run(commands(seen.Risks[0].Advice, "NEW-IP", n.Host, "NEW-PORT", strconv.Itoa(n.Port))...)
	}
	o.await("it is whole", healthy)
	wantValue(t, c, "c", "kept")
}

func TestAdviceWhenMostVotersAreGone(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Brisk: true, Masters: 1, Replicas: 2})
	o := at(t, c.Nodes[0].Addr())
	c.Nodes[2].Kill()
	o.await("it has failed", func(seen status.Assessment) bool {
		return slices.ContainsFunc(seen.Shards[0].Replicas, func(n status.Node) bool { return n.Failed })
	})
	added := spare(t, proc.Options{})
	o.mend("bare-majority", "NEW", added.Addr())

	c.Nodes[1].Kill()
	added.Kill()
	lines := commands(o.advice("no-majority"))
	o.run(lines[len(lines)-1])
	o.awaitNo("no-majority")
	o.mend("node-down")
	o.await("it serves alone", healthy)
}

func TestAnIPv6AddressNeedsNoBrackets(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this host has no IPv6 loopback: ", err)
	}
	rig.Check(t, listener.Close())
	var bare []string
	var last *proc.Server
	for range 3 {
		last = spare(t, proc.Options{Host: "::1"})
		bare = append(bare, "::1:"+strconv.Itoa(last.Port))
	}
	mustTool(t, "create", bare[0], bare[1])
	mustTool(t, "add-node", bare[2], bare[0], "--replica-of", bare[1])
	match(t, "the nodes", last.Must(t, "CLUSTER", "NODES").Text, " "+bare[2]+"@")
	proxy := proc.Run(t, proc.Options{Seeds: bare[:1]})
	proxy.Must(t, "SET", "k", "v")
	last.Kill()
	mustTool(t, "remove-node", bare[2], "--via", bare[0])
	proc.AwaitHealthy(t, bare[0], "Healthy")
}
