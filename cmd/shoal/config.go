package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"shoal/internal/operator/shared"
)

func (t tool) configCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Keep settings for the whole cluster",
		Long: `Keep settings for the whole cluster.

A setting that the cluster keeps holds on every node, also after a restart and
on nodes that join later. Addresses, paths, zones and secrets stay with each node.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cluster := func(address string) shared.Cluster {
		return shared.Cluster{Dialer: t.dialer, Report: t.report, Address: address}
	}
	set := &cobra.Command{
		Use:   "set ADDR NAME VALUE",
		Short: "Set a value on every node, or on none if one refuses it",
		Example: `  shoal cluster config set 10.0.0.1:7000 maxmemory 4gb
  shoal cluster config set 10.0.0.1:7000 save "900 1"`,
		Args: func(cmd *cobra.Command, args []string) error {
			// Flags may follow the value, which may itself look like one, as -1 does.
			words := min(3, len(args))
			if err := cmd.Flags().Parse(args[words:]); err != nil {
				return err
			}
			return argCount(3, 3)(cmd, slices.Concat(args[:words], cmd.Flags().Args()))
		},
		RunE: t.run(func(ctx context.Context, args []string) error { return cluster(args[0]).Set(ctx, args[1], args[2]) }),
	}
	set.Flags().SetInterspersed(false)
	cmd.AddCommand(set, &cobra.Command{
		Use:   "get ADDR [NAME]",
		Short: "Show a setting on all nodes, or list those that the cluster keeps",
		Args:  argCount(1, 2),
		RunE: t.run(func(ctx context.Context, args []string) error {
			if len(args) == 1 {
				return cluster(args[0]).List(ctx)
			}
			return cluster(args[0]).Get(ctx, args[1])
		}),
	}, &cobra.Command{
		Use:   "unset ADDR NAME",
		Short: "Let each node go back to the value that it was started with",
		Args:  argCount(2, 2),
		RunE:  t.run(func(ctx context.Context, args []string) error { return cluster(args[0]).Unset(ctx, args[1]) }),
	})
	return cmd
}

func (t tool) shareUsersCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "share-users ADDR",
		Short: "Give every node the users of one",
		Long: `Give every node the users and passwords of the node at ADDR.

Use it when status says that the nodes' users differ, as they may after an
upgrade. A user that this node lacks is deleted from the others, and its
connections are closed. --dry-run lists what would change on each node.`,
		Args: argCount(1, 1),
		RunE: t.run(func(ctx context.Context, args []string) error {
			return shared.Cluster{Dialer: t.dialer, Report: t.report, Address: args[0]}.ShareUsers(ctx, dryRun)
		}),
	}
	dryRunFlag(cmd, &dryRun)
	return cmd
}
