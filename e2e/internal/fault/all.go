package fault

import (
	"errors"
	"fmt"
	"syscall"

	"shoal/e2e/internal/rig"
)

// All lists the faults.
var All = []Fault{
	{Name: "kill", Title: "`kill -9` a master", strike: kill, repair: restart},
	{Name: "freeze", Title: "Freeze a master", strike: freeze, repair: thaw},
	{
		Name: "cut", Title: "Cut a master off from its peers, not from clients", Partitions: true,
		strike: cutOff, repair: func(t *trial) error { return t.Heal() },
	},
	{
		Name: "kill-two", Title: "Kill two masters at once",
		strike: func(t *trial) error { return killTogether(t.victim, t.second) },
		repair: func(t *trial) error { return errors.Join(t.victim.Restart(), t.second.Restart()) },
	},
	{
		Name: "amnesia", Title: "A master without persistence restarts at once",
		Args: []string{"--appendonly", "no", "--save", ""}, strike: restart,
	},
	{Name: "rolling", Title: "SIGTERM and restart each node in turn", HitsAll: true, strike: restartInTurn},
	{Name: "kill-replica", Title: "`kill -9` a replica", hitsReplica: true, strike: kill, repair: restart},
	{Name: "freeze-replica", Title: "Freeze a replica", hitsReplica: true, strike: freeze, repair: thaw},
	{
		Name: "kill-all", Title: "`kill -9` all six, with the append-only file", HitsAll: true,
		Args:   []string{"--appendonly", "yes"},
		strike: func(t *trial) error { return errors.Join(killTogether(t.Nodes...), t.RestartAll()) },
	},
	{
		Name: "handover", Title: "`CLUSTER FAILOVER`",
		strike: func(t *trial) error { return t.Promote(t.partner) },
	},
}

func kill(t *trial) error    { return killTogether(t.victim) }
func restart(t *trial) error { return t.victim.Restart() }
func freeze(t *trial) error  { return t.victim.Freeze() }
func thaw(t *trial) error    { return t.victim.Thaw() }

func killTogether(nodes ...*rig.Node) (err error) {
	for _, n := range nodes {
		err = errors.Join(err, n.Signal(syscall.SIGKILL))
	}
	for _, n := range nodes {
		<-n.Exited()
	}
	return err
}

// cutOff lasts until both sides have drawn their conclusions.
func cutOff(t *trial) error {
	if err := t.Partition(t.victim); err != nil {
		return err
	}
	return errors.Join(
		t.awaitField(t.partner, "role", "master", "INFO", "replication"),
		t.awaitField(t.victim, "cluster_state", "fail", "CLUSTER", "INFO"))
}

func restartInTurn(t *trial) error {
	for _, n := range t.Nodes {
		for _, step := range []func() error{n.Terminate, n.Restart, t.Settle, t.awaitWrites} {
			if err := step(); err != nil {
				return fmt.Errorf("%s: %w", n, err)
			}
		}
	}
	return nil
}
