package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"shoal/internal/operator/importer"
)

func (t tool) importCommand() *cobra.Command {
	im := importer.Import{Dialer: t.dialer, Report: t.report}
	var finish bool
	var encryption *tlsChoice
	cmd := &cobra.Command{
		Use:   "import SOURCE ADDR",
		Short: "Copy a live Redis or Valkey, and follow its writes",
		Long: `Copy a running Redis or Valkey, standalone or cluster, with all its databases, into
an empty cluster, and follow its writes. To finish, stop the source's writers and
press Ctrl-C: the import waits for the last writes, and exits with 0 once the
cluster is ready.

SOURCE is HOST:PORT or redis://[USER:PASSWORD@]HOST[:PORT]. The password may be
in ` + importer.PasswordVariable + ` instead. With rediss:// or a --source-* option, the
source is reached over TLS. The other TLS options and --user are for the cluster.`,
		Example: "  shoal cluster import 127.0.0.1:6379 127.0.0.1:30001",
		Args:    argCount(2, 2),
		// Not t.run: here a signal is the normal way to end.
		RunE: func(cmd *cobra.Command, args []string) error {
			defer t.dialer.Close()
			source, err := importer.ParseSource(args[0])
			if err != nil {
				return err
			}
			if finish {
				return im.Finish(cmd.Context(), args[1])
			}
			source.Password = cmp.Or(source.Password, os.Getenv(importer.PasswordVariable))
			encryption.on = encryption.on || source.Encrypted
			if im.SourceTLS, err = encryption.config(); err != nil {
				return err
			}
			return im.Run(cmd.Context(), source, args[1])
		},
	}
	encryption = tlsFlags(cmd, "source-")
	cmd.Flags().BoolVar(&im.Replace, "replace", false, "delete every key in the cluster first")
	cmd.Flags().BoolVar(&finish, "finish", false, "end an interrupted import without its source, and keep what has arrived")
	cmd.MarkFlagsMutuallyExclusive("replace", "finish")
	dryRunFlag(cmd, &im.DryRun)
	return cmd
}
