package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"shoal/internal/operator"
)

func (t tool) settleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "settle ADDR [ID...]",
		Short: "List the transactions in doubt, or end them by force",
		Long: `List the transactions in doubt, or end them by force.

The keys of a transaction across shards wait while the shard that ran it, its
home, is down. Without an ID this lists them. They end by themselves, whole, when
the home returns. Settle one only if the home is gone for good: other shards may
already have the other outcome.`,
		Example: "  shoal cluster settle 10.0.0.1:7000\n  shoal cluster settle 10.0.0.1:7000 --all --abort",
		Args:    argCount(1, math.MaxInt),
	}
	var choice operator.Settling
	flags := cmd.Flags()
	flags.BoolVar(&choice.Abort, "abort", false, "drop the writes that wait")
	flags.BoolVar(&choice.Commit, "commit", false, "apply the writes that wait")
	flags.BoolVar(&choice.All, "all", false, "settle every transaction that would be listed")
	flags.BoolVar(&choice.Force, "force", false, "go on even if the home is up")
	cmd.MarkFlagsMutuallyExclusive("abort", "commit")
	return t.operate(cmd, func(ctx context.Context, o *operator.Operator, args []string) error {
		choice.IDs = args[1:]
		return o.Settle(ctx, args[0], choice)
	})
}
