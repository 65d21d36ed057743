package main

import "github.com/spf13/cobra"

func (t tool) topologyCommands() []*cobra.Command {
	return nil
}
