package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"shoal/internal/base/version"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the release, and what it was built from",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "shoal %s\ncommit %s\nbuilt with %s for %s/%s\nanswers as Redis %s\n",
				version.Shoal, commit(), runtime.Version(), runtime.GOOS, runtime.GOARCH, version.Redis)
			return err
		},
	}
}

// commit is known to a binary that was built in a clone.
func commit() string {
	revision, changes := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				revision = setting.Value
			case setting.Key == "vcs.modified" && setting.Value == "true":
				changes = ", with changes"
			}
		}
	}
	return revision + changes
}
