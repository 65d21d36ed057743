package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"shoal/internal/config"
	"shoal/internal/operator/backup"
	"shoal/internal/operator/backup/moment"
)

const defaultBackupWait = 10 * time.Second

func (t tool) backupCommand() *cobra.Command {
	b := backup.Backup{Dialer: t.dialer, Report: t.report}
	cmd := &cobra.Command{
		Use:   "backup ADDR DIR",
		Short: "Save a cluster, once or with every change that follows",
		Long: `Save a running cluster in a new or empty directory: a standard RDB file for each
shard, and a manifest with their slots and checksums.

With --follow, take a snapshot and then keep every change until stopped, so that
restore --until can go back to any moment. Run again, it goes on where it was.`,
		Example: "  shoal cluster backup 127.0.0.1:30001 backups/monday\n  shoal cluster backup 127.0.0.1:30001 backups/live --follow --keep 7d",
		Args:    argCount(2, 2),
		RunE:    t.run(func(ctx context.Context, args []string) error { return b.Run(ctx, args[0], args[1]) }),
	}
	cmd.Flags().BoolVar(&b.Replace, "replace", false, "replace the backup in DIR, once the new one is whole")
	cmd.Flags().DurationVar(&b.Wait, "wait", defaultBackupWait, "how long to wait for a move, a failover or a transaction across shards to end")
	cmd.Flags().StringVar((*string)(&b.Format), "rdb-format", string(config.RedisRDB), "whose `form` a file takes if it holds hash fields that expire: redis or valkey")
	cmd.Flags().BoolVar(&b.Partial, "partial", false, "leave out the shards that are down, and mark the backup as partial")
	cmd.Flags().BoolVar(&b.Follow, "follow", false, "go on, and keep every change")
	keep := cmd.Flags().String("keep", "24h", "with --follow, how far back the moments reach, as a `duration` such as 90m or 7d")
	dryRunFlag(cmd, &b.DryRun)
	cmd.MarkFlagsMutuallyExclusive("follow", "replace")
	cmd.MarkFlagsMutuallyExclusive("follow", "partial")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if cmd.Flags().Changed("keep") && !b.Follow {
			return errors.New("--keep needs --follow")
		}
		if b.Keep, err = moment.ParseDuration(*keep); err != nil {
			return fmt.Errorf("--keep: %w", err)
		}
		return nil
	}
	return cmd
}

func (t tool) restoreCommand() *cobra.Command {
	r := backup.Restore{Dialer: t.dialer, Report: t.report, Wait: defaultBackupWait}
	cmd := &cobra.Command{
		Use:   "restore DIR ADDR",
		Short: "Fill a cluster from a backup, or from RDB files",
		Long: `Fill an empty cluster of any shape from a backup, from a directory of Redis or
Valkey RDB files, or from one such file. Every file is checked before a key is
written.

With --merge the cluster may be in use: it gets only the keys that it lacks, and
those that it has with another value are listed. That is the way back for a file
of set-aside keys.

A backup that was taken with --follow has many moments. --dry-run lists them, with
the flushes among them, and --until chooses one.`,
		Example: "  shoal cluster restore backups/monday 127.0.0.1:30001\n  shoal cluster restore dump.rdb 127.0.0.1:30001\n" +
			"  shoal cluster restore backups/live 127.0.0.1:30001 --until 10m --merge",
		Args: argCount(2, 2),
		RunE: t.run(func(ctx context.Context, args []string) error { return r.Run(ctx, args[0], args[1]) }),
	}
	cmd.Flags().BoolVar(&r.Replace, "replace", false, "allow a cluster that holds keys, and overwrite those that the backup has too")
	cmd.Flags().BoolVar(&r.Merge, "merge", false, "allow a cluster that holds keys, and add only those that it lacks")
	cmd.Flags().StringVar(&r.Match, "match", "", "restore only the keys that match this glob `pattern`")
	cmd.Flags().StringVar(&r.Until, "until", "", `the `+"`time`"+` to restore: RFC 3339, local as in "2027-01-04 09:15" or 09:15, 10m for so long ago, or `+backup.Latest)
	cmd.Flags().BoolVar(&r.Partial, "partial", false, "allow a backup that lacks some shards")
	cmd.Flags().BoolVar(&r.Users, "users", false, "also restore the users, with the passwords that they had")
	cmd.Flags().BoolVar(&r.Settings, "settings", false, "also restore the settings that the cluster kept")
	cmd.MarkFlagsMutuallyExclusive("replace", "merge")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		// A script's unset variable must not mean the latest moment.
		if cmd.Flags().Changed("until") && r.Until == "" {
			return errors.New("--until is empty: give a time, or " + backup.Latest)
		}
		return nil
	}
	dryRunFlag(cmd, &r.DryRun)
	return cmd
}
