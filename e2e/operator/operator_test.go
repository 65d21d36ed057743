// Package operator_test follows docs/operations.md with "shoal cluster".
package operator_test

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestKeysSurviveEachTask(t *testing.T) {
	const keys = 100
	start := func() *proc.Server {
		return proc.Run(t, proc.Options{Args: append([]string{"--cluster-enabled", "yes"}, rig.Steady...)})
	}
	first, old, fresh := start().Addr(), start().Addr(), start().Addr()
	must := func(want string, args ...string) { t.Helper(); proc.Operate(t, true, want, args...) }
	twice := func(args ...string) { t.Helper(); must("", args...); must("", args...) }
	connect := func() *redis.ClusterClient {
		client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{first}})
		t.Cleanup(func() { client.Close() })
		return client
	}

	twice("create", first)
	writer := connect()
	for i := range keys {
		if err := writer.Set(t.Context(), strconv.Itoa(i), i, 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
	proc.Operate(t, false, "holds keys", "add-node", first, old)
	proc.Operate(t, false, "nowhere to go", "remove-node", first)

	must("Would join", "add-node", old, first, "--dry-run")
	must("is in no cluster", "remove-node", old)
	twice("add-node", old, first)
	twice("move", first, "--slots", "0-99", "--to", old)
	must("move 100 slots", "rebalance", first)
	must("already balanced", "rebalance", first)

	twice("add-node", fresh, old, "--replica-of", old)
	twice("failover", old, "--step-down")
	twice("remove-node", old)
	twice("remove-node", fresh)
	proc.AwaitHealthy(t, first, "")

	reader := connect()
	for i := range keys {
		if got, err := reader.Get(t.Context(), strconv.Itoa(i)).Int(); got != i || err != nil {
			t.Errorf("GET %d = %d, %v", i, got, err)
		}
	}
}

var threeVoters = regexp.MustCompile(`cluster_voters:\w+,\w+,\w+`)

func TestDeadMasterIsRemovedOnlyByForce(t *testing.T) {
	var nodes []*proc.Server
	create := []string{"create"}
	for range 3 {
		node := proc.Run(t, proc.Options{Args: []string{"--cluster-enabled", "yes", "--cluster-node-timeout", "2000"}})
		nodes, create = append(nodes, node), append(create, node.Addr())
	}
	proc.Operate(t, true, "takes writes", create...)
	live, dead := nodes[0].Addr(), nodes[2]
	client := redis.NewClient(&redis.Options{Addr: dead.Addr()})
	defer client.Close()
	id, err := client.ClusterMyID(t.Context()).Result()
	if err != nil {
		t.Fatal(err)
	}
	if voters := client.ClusterInfo(t.Context()).Val(); !threeVoters.MatchString(voters) {
		t.Fatalf("create returned before the cluster could lose a node:\n%s", voters)
	}
	dead.Kill()

	proc.Operate(t, false, "unhealthy", "status", live)
	proc.Operate(t, false, "nothing listens", "remove-node", dead.Addr())
	proc.Operate(t, false, "needs --via", "remove-node", id)
	proc.Operate(t, false, "--force", "remove-node", id, "--via", live)
	proc.Operate(t, true, "has left", "remove-node", id[:8], "--via", live, "--force")
	proc.Operate(t, true, "already left", "remove-node", id, "--via", live)
	proc.AwaitHealthy(t, live, "Nodes up: 2 of 2")
}
