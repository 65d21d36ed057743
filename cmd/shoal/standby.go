package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"shoal/internal/operator/importer"
	"shoal/internal/operator/lag"
	"shoal/internal/operator/standby"
	"shoal/internal/wire/remote"
)

func (t tool) standbyCommands() []*cobra.Command {
	return []*cobra.Command{t.followCommand(), t.promoteCommand(), t.forgetFollowerCommand()}
}

func (t tool) followCommand() *cobra.Command {
	f := standby.Follow{Dialer: t.dialer, Report: t.report}
	var encryption *tlsChoice
	cmd := &cobra.Command{
		Use:   "follow SOURCE ADDR",
		Short: "Keep a cluster as a standby of another",
		Long: `Make the cluster of ADDR a standby of the cluster of SOURCE, and apply each of the
source's changes to it until stopped. A standby serves reads and refuses clients'
writes. Run again, the command goes on from where the standby has come. A second
run waits, and takes over when the first ends.

SOURCE as HOST:PORT is reached with the same user, password and TLS options as ADDR,
unless ` + importer.PasswordVariable + ` or a --source-* option says otherwise. As
redis://[USER:PASSWORD@]HOST[:PORT], or rediss:// for TLS, it takes none of them.`,
		Example: "  shoal cluster follow 127.0.0.1:30001 127.0.0.1:40001",
		Args:    argCount(2, 2),
		// Not t.run: here a signal is the normal way to end.
		RunE: func(cmd *cobra.Command, args []string) error {
			defer t.dialer.Close()
			source, err := importer.ParseSource(args[0])
			if err != nil {
				return err
			}
			if f.Source = t.dialer.Fork(); strings.Contains(args[0], "://") {
				f.Source = &remote.Dialer{User: source.User}
			}
			defer f.Source.Close()
			f.Source.Password = cmp.Or(source.Password, os.Getenv(importer.PasswordVariable), f.Source.Password)
			encryption.on = encryption.on || source.Encrypted
			own, err := encryption.config()
			if err != nil {
				return err
			}
			f.Source.TLS = cmp.Or(own, f.Source.TLS)
			return f.Run(cmd.Context(), source.Address, args[1])
		},
	}
	encryption = tlsFlags(cmd, "source-")
	cmd.Flags().BoolVar(&f.Replace, "replace", false, "let a cluster that holds keys become a standby: the source's take their place")
	cmd.Flags().StringVar(&f.UndoPromotion, "undo-promotion", "", "follow the old source again after the promotion with this `id`, and give up the writes since")
	cmd.Flags().BoolVar(&f.AcceptLoss, "accept-loss", false, "copy a shard of the source that has lost its history, and perhaps its keys")
	dryRunFlag(cmd, &f.DryRun)
	return cmd
}

func (t tool) promoteCommand() *cobra.Command {
	p := standby.Promote{Dialer: t.dialer, Report: t.report}
	cmd := &cobra.Command{
		Use:   "promote ADDR",
		Short: "Make a standby take writes, and stop following for good",
		Long: `End the feed into a standby for good, say how far it had come, and let it take
clients' writes. Neither the source nor "shoal cluster follow" need be running.`,
		Example: "  shoal cluster promote 127.0.0.1:40001",
		Args:    argCount(1, 1),
		RunE:    t.run(func(ctx context.Context, args []string) error { return p.Run(ctx, args[0]) }),
	}
	cmd.Flags().BoolVar(&p.Force, "force", false, "promote a standby that is not whole, as in the middle of a copy")
	dryRunFlag(cmd, &p.DryRun)
	return cmd
}

func (t tool) forgetFollowerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget-follower ADDR NAME",
		Short: "Stop reporting the lag of a standby or a backup that is gone",
		Long: `Have every node forget a follower, by the name that "shoal cluster status" shows.
One that still runs is back within a second.`,
		Example: "  shoal cluster forget-follower 127.0.0.1:30001 127.0.0.1:40001",
		Args:    argCount(2, 2),
		RunE: t.run(func(ctx context.Context, args []string) error {
			if _, err := t.dialer.Node(ctx, args[0]); err != nil {
				return err
			}
			if err := lag.Forget(ctx, t.dialer, args[0], args[1]); err != nil {
				return err
			}
			t.report.Say("No node has a follower named %q now.", args[1])
			return nil
		}),
	}
}
