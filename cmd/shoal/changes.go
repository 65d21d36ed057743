package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"shoal/internal/operator/changes"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/progress"
)

func (t tool) changesCommand() *cobra.Command {
	p := changes.Printer{Dialer: t.dialer, Out: os.Stdout, Report: progress.New(os.Stderr)}
	var from string
	cmd := &cobra.Command{
		Use:   "changes ADDR",
		Short: "Print each write of a cluster as a line of JSON",
		Long: `Print each write of a cluster, a Sentinel group or a lone node as a line of JSON,
from now on, through failovers and moves. Keep the last cursor that you have
handled: --from goes on from there, with no gap and no repeat. Ctrl-C ends it.`,
		Example: "  shoal cluster changes 127.0.0.1:30001 --match 'user:*'",
		Args:    argCount(1, 1),
		// Not t.run: here a signal is the normal way to end.
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			defer t.dialer.Close()
			if p.From, err = feed.ParseCursor(from); err != nil {
				return err
			}
			if p.From.IsZero() && cmd.Flags().Changed("from") && !p.Copy {
				return errors.New("--from is empty: give a cursor, add --copy to begin with every key, or leave it out to begin now")
			}
			return p.Run(cmd.Context(), args[0])
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "go on after the line that had this `cursor`")
	cmd.Flags().StringVar(&p.Match, "match", "", "print only flushes, and the commands with a key that matches this glob `pattern`")
	cmd.Flags().BoolVar(&p.Copy, "copy", false, "without a cursor, begin with the keys that the cluster has")
	return cmd
}
