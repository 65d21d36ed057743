// Package importing_test runs "shoal cluster import" against real Redis and Valkey.
package importing_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

const following = "Lag: "

func standalone(t *testing.T, peer proc.Program, args ...string) *proc.Server {
	t.Helper()
	return proc.Run(t, proc.Options{Program: peer, Args: append(args, settings...)})
}

func cluster(t *testing.T, replicas int) (*rig.Cluster, string) {
	t.Helper()
	c := rig.Run(t, rig.Options{Replicas: replicas, Args: settings})
	return c, c.Nodes[0].Addr()
}

func TestCopiesUnderWritesThroughABrokenLink(t *testing.T) {
	t.Parallel()
	for _, peer := range []proc.Program{proc.Valkey, proc.Redis} {
		for _, clustered := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,cluster=%v", peer, clustered), func(t *testing.T) {
				t.Parallel()
				var source []*proc.Server
				if clustered {
					source = servers(rig.Run(t, rig.Options{Program: peer, Args: settings}).Nodes)
				} else {
					source = append(source, standalone(t, peer))
				}
				target, address := cluster(t, 0)
				stopWrites := write(t, source[0].Addr(), clustered)
				r := start(t, source[0].Addr(), address).Says(t, following)
				source[0].Must(t, "CLIENT", "KILL", "TYPE", "replica")
				r.Says(t, "from where the link broke")
				stopWrites()
				r.Stop(t, ready)
				wantSame(t, target, source...)
			})
		}
	}
}

func TestFollowsFailoversOfBothSides(t *testing.T) {
	t.Parallel()
	old := standalone(t, proc.Valkey)
	heir := standalone(t, proc.Valkey, "--replicaof", old.Host, strconv.Itoa(old.Port))
	target, address := cluster(t, 1)
	stopWrites := write(t, old.Addr(), false)
	old.Must(t, "WAIT", "1", "20000")
	r := start(t, old.Addr(), address).Says(t, following)
	_, replica := target.MustShard(t, "b")
	rig.Check(t, target.Promote(replica))
	stopWrites()
	old.Kill()
	heir.Must(t, "REPLICAOF", "NO", "ONE")
	write(t, heir.Addr(), false)()
	r.Stop(t, ready)
	wantSame(t, target, heir)
}

func TestFollowsFailoversInASourceCluster(t *testing.T) {
	t.Parallel()
	source := rig.Run(t, rig.Options{Program: proc.Valkey, Replicas: 1, Args: settings})
	// The import's only address is that of the master which dies.
	dying, heir := source.MustShard(t, "b")
	_, planned := source.MustShard(t, "a")
	target, address := cluster(t, 0)
	stopWrites := write(t, planned.Addr(), true)
	r := start(t, dying.Addr(), address).Says(t, following)
	rig.Check(t, source.Promote(planned))
	stopWrites()
	dying.Kill()
	heir.Must(t, "CLUSTER", "FAILOVER", "TAKEOVER")
	source.MustSettle(t)
	write(t, heir.Addr(), true)()
	r.Stop(t, ready)
	wantSame(t, target, servers(source.Nodes)...)
}

func TestRunsAgainAfterAKillAndKeepsKeysWhoseLifeIsExtended(t *testing.T) {
	t.Parallel()
	source := standalone(t, proc.Redis)
	target, address := cluster(t, 0)
	source.Must(t, "MSET", "gone", "1", "kept", "2")
	start(t, source.Addr(), address, "--dry-run").Ends(t, true, "Would copy 2 keys")
	if keys := held(t, servers(target.Nodes)); len(keys) > 0 {
		t.Fatalf("a dry run wrote %v", keys)
	}
	r := start(t, source.Addr(), address).Says(t, following)
	start(t, source.Addr(), address).Ends(t, false, "another import")
	r.Kill()
	source.Must(t, "DEL", "gone")
	r = start(t, source.Addr(), address).Says(t, following)

	rig.Check(t, r.Freeze())
	_, err := source.Connect(t).Pipeline([][]string{{"MULTI"}, {"SET", "late", "v", "PX", "200"}, {"PERSIST", "late"}, {"SET", "brief", "v", "PX", "200"}, {"EXEC"}})
	rig.Check(t, err)
	proc.Eventually(t, "the key to expire", func() error {
		if source.Must(t, "EXISTS", "brief").Text != "0" {
			return errors.New("it is there")
		}
		return nil
	})
	rig.Check(t, r.Thaw())
	r.Stop(t, ready)
	wantSame(t, target, source)
}

func TestRefusesToLoseData(t *testing.T) {
	t.Parallel()
	source := standalone(t, proc.Valkey)
	target, address := cluster(t, 0)
	first := target.Nodes[0]
	start(t, target.Nodes[1].Addr(), address).Ends(t, false, "same cluster")
	start(t, source.Addr(), address, "--finish").Ends(t, false, "no unfinished import")
	first.Must(t, "SET", "b", "mine")
	start(t, source.Addr(), address).Ends(t, false, "already holds 1 keys")

	source.Must(t, "SET", "b", "theirs", "PXAT", "9000000000000")
	r := start(t, source.Addr(), address, "--replace").Says(t, following)
	rig.Check(t, source.Restart())
	r.Ends(t, false, "without its history")
	start(t, source.Addr(), address).Ends(t, false, "the source is empty")
	start(t, source.Addr(), address, "--finish").Ends(t, true, "keeps what had arrived")
	if at, keys := first.Must(t, "PEXPIRETIME", "b").Text, held(t, servers(target.Nodes)); at != "9000000000000" || len(keys) != 1 {
		t.Errorf("the target holds %v", keys)
	}
}
