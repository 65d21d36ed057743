package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"shoal/internal/operator"
)

func localCommand() *cobra.Command {
	local := &operator.Local{Out: os.Stdout}
	var detach bool
	cmd := &cobra.Command{
		Use:   "local [flags] [-- settings for every node]",
		Short: "Run a cluster on this machine",
		Long: `Run a cluster on this machine, until interrupted.

The masters take the first ports, with the slots in port order. The data is kept
for the next run, which also restarts any node that has died.`,
		Example: "  shoal cluster local --masters 5 --replicas 2 --port 7000 -- --appendonly no",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unknown command %q: there are stop and clean", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, settings []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			local.Server = append([]string{self, "server"}, settings...)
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
	flags.DurationVar(&local.Timeout, "timeout", time.Minute, "how long to wait for writes to succeed")
	flags.BoolVar(&detach, "detach", false, "return once writes succeed, and leave the nodes running")
	cmd.AddCommand(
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
