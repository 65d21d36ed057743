package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"shoal/internal/operator"
)

func (t tool) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply --shards N --replicas R ADDR...",
		Short: "Bring nodes to a shape, from any state",
		Long: `Bring nodes to a shape, from any state.

The first N*(1+R) nodes become the cluster, and any other member is drained and
removed. A host name stands for every node that it resolves to.

It creates, grows and shrinks the cluster, replaces a node that has come back
empty, spreads each shard over hosts and zones, and evens out the slots. It never
gives up the last copy of a key.`,
		Example: "  shoal cluster apply --shards 3 --replicas 1 10.0.0.{1,2,3}:{7000,7001}\n" +
			"  shoal cluster apply --shards 5 --replicas 1 --watch shoal-nodes:6379",
		Args: argCount(1, math.MaxInt),
	}
	var goal operator.Goal
	cmd.Flags().IntVar(&goal.Shards, "shards", 0, "the number of masters with slots")
	cmd.Flags().IntVar(&goal.Replicas, "replicas", 0, "the number of replicas of each master")
	watch := cmd.Flags().Bool("watch", false, "keep the shape until stopped, and look the names up again each second")
	cobra.CheckErr(cmd.MarkFlagRequired("shards"))
	cobra.CheckErr(cmd.MarkFlagRequired("replicas"))
	t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		if goal.Addresses = args; *watch {
			return o.Watch(ctx, goal)
		}
		return o.Apply(ctx, goal)
	})
	cmd.MarkFlagsMutuallyExclusive("watch", "dry-run")
	return cmd
}
