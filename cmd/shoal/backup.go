package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"shoal/internal/config"
	"shoal/internal/operator/backup"
)

const defaultBackupWait = 10 * time.Second

func (t tool) backupCommand() *cobra.Command {
	b := backup.Backup{Dialer: t.dialer, Report: t.report}
	cmd := &cobra.Command{
		Use:   "backup ADDR DIR",
		Short: "Save a cluster as an RDB file a shard, with a manifest",
		Long: `Save a running cluster in a new or empty directory: a standard RDB file for each
shard, and a manifest with their slots and checksums.`,
		Example: "  shoal cluster backup 127.0.0.1:30001 backups/monday",
		Args:    argCount(2, 2),
		RunE:    t.run(func(ctx context.Context, args []string) error { return b.Run(ctx, args[0], args[1]) }),
	}
	cmd.Flags().BoolVar(&b.Replace, "replace", false, "replace the backup in DIR, once the new one is whole")
	cmd.Flags().DurationVar(&b.Wait, "wait", defaultBackupWait, "how long to wait for a move, a failover or a transaction across shards to end")
	cmd.Flags().StringVar((*string)(&b.Format), "rdb-format", string(config.RedisRDB), "whose `form` a file takes if it holds hash fields that expire: redis or valkey")
	dryRunFlag(cmd, &b.DryRun)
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
of set-aside keys.`,
		Example: "  shoal cluster restore backups/monday 127.0.0.1:30001\n  shoal cluster restore dump.rdb 127.0.0.1:30001",
		Args:    argCount(2, 2),
		RunE:    t.run(func(ctx context.Context, args []string) error { return r.Run(ctx, args[0], args[1]) }),
	}
	cmd.Flags().BoolVar(&r.Replace, "replace", false, "allow a cluster that holds keys, and overwrite those that the backup has too")
	cmd.Flags().BoolVar(&r.Merge, "merge", false, "allow a cluster that holds keys, and add only those that it lacks")
	cmd.Flags().StringVar(&r.Match, "match", "", "restore only the keys that match this glob `pattern`")
	cmd.MarkFlagsMutuallyExclusive("replace", "merge")
	dryRunFlag(cmd, &r.DryRun)
	return cmd
}
