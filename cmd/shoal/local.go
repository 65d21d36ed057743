package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"shoal/internal/operator"
)

func (t tool) localCommand() *cobra.Command {
	local := &operator.Local{Operator: operator.Operator{Dialer: t.dialer, Report: t.report}}
	var detach bool
	cmd := &cobra.Command{
		Use:   "local [flags] [-- settings for every node]",
		Short: "Run a cluster on this machine",
		Long: `Run a cluster on this machine, until interrupted.

The masters take the first ports, with the slots in port order. The data and the
settings are kept for the next run, which also restarts any node that has died.`,
		Example: "  shoal cluster local --masters 5 --replicas 2 --port 7000 -- --appendonly no",
		Args:    onlySettings("unknown command %q: there are add-node, remove-node, stop and clean"),
		RunE: func(cmd *cobra.Command, settings []string) error {
			defer t.dialer.Close()
			if err := setServer(local, settings); err != nil {
				return err
			}
			if detach {
				return local.Start(cmd.Context())
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			return local.Run(ctx)
		},
	}
	// Persistent, so that stop and clean take the line that started the cluster.
	flags := cmd.PersistentFlags()
	flags.StringVar(&local.Dir, "dir", ".cluster", "where the nodes keep their data and logs")
	flags.IntVar(&local.Masters, "masters", 3, "the number of masters")
	flags.IntVar(&local.Replicas, "replicas", 1, "the number of replicas of each master")
	flags.IntVar(&local.Port, "port", 30001, "the first node's port")
	flags.IntVar(&local.HTTPOffset, "http-offset", 1000, "how far above its port each node serves the dashboard and metrics; 0 for not at all")
	flags.IntVar(&local.ProxyOffset, "proxy-offset", 2000, "how far above its port each node shows the whole cluster as one server; 0 for not at all")
	flags.DurationVar(&local.Timeout, "timeout", time.Minute, "how long to wait for writes to succeed")
	flags.BoolVar(&detach, "detach", false, "return once writes succeed, and leave the nodes running")
	cmd.AddCommand(
		t.localAddCommand(local), t.localRemoveCommand(local),
		&cobra.Command{
			Use: "stop", Short: "Stop the nodes and keep their data", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return local.Stop() },
		},
		&cobra.Command{
			Use: "clean", Short: "Kill the nodes and delete their data", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return local.Clean() },
		},
	)
	return cmd
}

// onlySettings refuses an argument before "--", which takes the place of %q in the complaint.
func onlySettings(complaint string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
			return fmt.Errorf(complaint, args[0])
		}
		return nil
	}
}

func setServer(local *operator.Local, settings []string) error {
	self, err := os.Executable()
	local.Server, local.Settings = []string{self, "server"}, settings
	return err
}

func (t tool) localAddCommand(local *operator.Local) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-node [flags] [-- settings]",
		Short: "Start a node on the next port, and add it to the cluster",
		Args:  onlySettings("unexpected %q: the node takes the next port, and settings follow --"),
	}
	role := roleFlags(cmd)
	dryRunFlag(cmd, &local.DryRun)
	cmd.RunE = t.run(func(ctx context.Context, settings []string) error {
		if err := setServer(local, settings); err != nil {
			return err
		}
		return local.Add(ctx, *role)
	})
	return cmd
}

func (t tool) localRemoveCommand(local *operator.Local) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-node [PORT]",
		Short: "Take a node out of the cluster, by default the last, then stop it and delete its files",
		Args:  argCount(0, 1),
	}
	force := forceFlag(cmd)
	dryRunFlag(cmd, &local.DryRun)
	cmd.RunE = t.run(func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return local.Remove(ctx, 0, *force)
		}
		port, err := strconv.Atoi(strings.TrimPrefix(args[0], "127.0.0.1:"))
		if err != nil || port < 1 {
			return fmt.Errorf("%q is not the port of a local node", args[0])
		}
		return local.Remove(ctx, port, *force)
	})
	return cmd
}
