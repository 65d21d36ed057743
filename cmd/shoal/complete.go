package main

import (
	"strings"

	"github.com/spf13/cobra"

	"shoal/internal/config"
)

// completeSettings offers the flags of "shoal server", which cobra does not
// parse. Anything else may be a file.
func completeSettings(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if !strings.HasPrefix(typed, "-") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var flags []cobra.Completion
	for _, name := range config.Working() {
		if flag := "--" + name; strings.HasPrefix(flag, typed) {
			_, doc := config.Describe(name)
			flags = append(flags, cobra.CompletionWithDesc(flag, strings.ReplaceAll(doc, "`", "")))
		}
	}
	return flags, cobra.ShellCompDirectiveNoFileComp
}
