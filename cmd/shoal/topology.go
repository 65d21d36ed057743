package main

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"shoal/internal/operator"
)

func (t tool) topologyCommands() []*cobra.Command {
	return []*cobra.Command{
		t.applyCommand(), t.createCommand(), t.addNodeCommand(), t.removeNodeCommand(), t.rebalanceCommand(), t.moveCommand(), t.failoverCommand(),
		t.clearLossesCommand(), t.settleCommand(),
	}
}

// operate completes a command that changes the topology.
func (t tool) operate(cmd *cobra.Command, work func(context.Context, *operator.Operator, []string) error) *cobra.Command {
	o := &operator.Operator{Dialer: t.dialer, Report: t.report}
	dryRunFlag(cmd, &o.DryRun)
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 30*time.Second, "how long to wait for the nodes to agree on a step; copying data has no limit")
	cmd.RunE = t.run(func(ctx context.Context, args []string) error { return work(ctx, o, args) })
	return cmd
}

func (t tool) createCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create ADDR...",
		Short: "Form a cluster of empty nodes",
		Long: `Form a cluster of empty nodes.

No shard is confined to one host or availability-zone where that can be avoided.
Nodes that are left over become further replicas.

With --sentinel, three or more nodes form one shard that looks like a standalone
server, and answer Sentinel clients on their sentinel-port.`,
		Example: "  shoal cluster create 10.0.0.{1,2,3}:{7000,7001} --replicas 1\n  shoal cluster create --sentinel mymaster 10.0.0.{1,2,3}:6379",
		Args:    argCount(1, math.MaxInt),
	}
	replicas := cmd.Flags().Int("replicas", 0, "the number of replicas of each master")
	sentinel := cmd.Flags().String("sentinel", "", "form one shard, which Sentinel clients find by this master `name`")
	ensure := cmd.Flags().Bool("ensure", false, "wait for the nodes to start, and do nothing if they already form a cluster")
	cmd.MarkFlagsMutuallyExclusive("replicas", "sentinel")
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		create := func() error {
			if cmd.Flags().Changed("sentinel") {
				return o.CreateSentinel(ctx, *sentinel, args)
			}
			return o.Create(ctx, args, *replicas)
		}
		if *ensure {
			return o.Ensure(ctx, args, create)
		}
		return create()
	})
}

func (t tool) addNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add-node NEW EXISTING",
		Short:   "Join an empty node, as a master with its share of the slots or as a replica",
		Example: "  shoal cluster add-node 10.0.0.4:7000 10.0.0.1:7000",
		Args:    argCount(2, 2),
	}
	role := roleFlags(cmd)
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		return o.AddNode(ctx, args[0], args[1], *role)
	})
}

func roleFlags(cmd *cobra.Command) *operator.Role {
	role, flags := &operator.Role{}, cmd.Flags()
	flags.BoolVar(&role.Replica, "replica", false, "make it a replica in the shard that needs one most")
	flags.StringVar(&role.ReplicaOf, "replica-of", "", "make it a replica in the shard of this `node`, an address or id")
	flags.BoolVar(&role.Empty, "empty", false, "make it a master without slots")
	cmd.MarkFlagsMutuallyExclusive("empty", "replica")
	cmd.MarkFlagsMutuallyExclusive("empty", "replica-of")
	return role
}

func (t tool) removeNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-node ADDR|ID",
		Short: "Take a node out of its cluster",
		Long: `Take a node out of its cluster.

A master's slots and replicas go to the other masters first. The node is left
running and empty. A dead node is named by its id, with --via.`,
		Example: "  shoal cluster remove-node 10.0.0.4:7000",
		Args:    argCount(1, 1),
	}
	via := cmd.Flags().String("via", "", "the `address` of a live node of the cluster")
	force := forceFlag(cmd)
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		return o.RemoveNode(ctx, args[0], *via, *force)
	})
}

func forceFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false, "go on even if data is lost")
}

func (t tool) rebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rebalance ADDR", Short: "Even out the masters, moving as little as possible", Args: argCount(1, 1)}
	by := cmd.Flags().String("by", "slots", "what to even out: slots, keys or memory")
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		return o.Rebalance(ctx, args[0], *by)
	})
}

func (t tool) moveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "move ADDR --slots A-B --to NODE",
		Short:   "Move slots to a master, from whichever masters have them",
		Example: "  shoal cluster move 10.0.0.1:7000 --slots 0-99,4000 --to 10.0.0.2:7000",
		Args:    argCount(1, 1),
	}
	ranges := cmd.Flags().String("slots", "", "the slots, as `ranges` with commas between them")
	to := cmd.Flags().String("to", "", "the master's address or id")
	cobra.CheckErr(cmd.MarkFlagRequired("slots"))
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		return o.Move(ctx, args[0], *ranges, *to)
	})
}

func (t tool) failoverCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "failover ADDR", Short: "Make a replica the master of its shard, losing nothing", Args: argCount(1, 1)}
	stepDown := cmd.Flags().Bool("step-down", false, "ADDR is the master, and hands over to its best replica")
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		return o.Failover(ctx, args[0], *stepDown)
	})
}

func (t tool) clearLossesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clear-losses ADDR [NAME...]",
		Short: "List or clear the reports of writes that may have been lost",
		Long: `List or clear the reports of writes that may have been lost.

Without a NAME it lists them. A NAME is that of a file of set-aside keys, or the
epoch of a promotion, which also clears the earlier promotions. The files stay
where they are, unless --delete is given.`,
		Example: "  shoal cluster clear-losses 10.0.0.1:7000\n  shoal cluster clear-losses 10.0.0.1:7000 12 20270104T091500.250Z-k3qa",
		Args:    argCount(1, math.MaxInt),
	}
	var choice operator.Clearing
	cmd.Flags().BoolVar(&choice.All, "all", false, "clear every report, seen or not")
	cmd.Flags().BoolVar(&choice.Delete, "delete", false, "also delete the files of set-aside keys")
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		choice.Names = args[1:]
		return o.ClearLosses(ctx, args[0], choice)
	})
}
