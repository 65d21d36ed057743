package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"shoal/internal/operator/progress"
	"shoal/internal/wire/remote"
)

// tool is what the subcommands of "shoal cluster" share.
type tool struct {
	dialer *remote.Dialer
	report *progress.Reporter
}

func clusterCommand() *cobra.Command {
	t := tool{dialer: &remote.Dialer{}, report: progress.New(os.Stdout)}
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Create and operate clusters",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	applyAccess := accessFlags(cmd, t.dialer)
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error { return applyAccess() }
	cmd.AddCommand(t.localCommand())
	cmd.AddCommand(t.importCommand())
	cmd.AddCommand(t.backupCommand(), t.restoreCommand())
	cmd.AddCommand(t.standbyCommands()...)
	cmd.AddCommand(t.statusCommand())
	cmd.AddCommand(t.changesCommand())
	cmd.AddCommand(t.configCommand(), t.shareUsersCommand())
	cmd.AddCommand(t.topKeysCommands()...)
	cmd.AddCommand(t.topologyCommands()...)
	return cmd
}

// run makes a subcommand's RunE. The context ends at SIGINT or SIGTERM, and
// whatever fails after that is reported as an interrupt.
func (t tool) run(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		defer t.dialer.Close()
		err := work(cmd.Context(), args)
		if err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted: run the same command again to finish")
		}
		if redis.IsAuthError(err) {
			return fmt.Errorf("%w (give them with --user and SHOALCLI_AUTH)", err)
		}
		return err
	}
}

// argCount accepts from least to most arguments, and otherwise shows the usage.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}

func dryRunFlag(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "say what would be done, and change nothing")
}
