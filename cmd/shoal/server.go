package main

import (
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"shoal/node"
)

// spareProcs keeps busy event loops from starving heartbeats and raft.
const spareProcs = 3

func serverCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "server [redis.conf] [--name value ...]",
		Short: "Run one server, standalone or as a node of a cluster",
		Long: `Run one server, standalone or as a node of a cluster.

Settings have Redis's names and units. Flags beat SHOAL_NAME variables in the
environment, which beat the file. docs/configuration.md lists them.`,
		Example: `  shoal server --port 7000 --cluster-enabled yes
  SHOAL_APPENDONLY=no shoal server /etc/redis/redis.conf`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && (args[0] == "--help" || args[0] == "-h") {
				return cmd.Help()
			}
			// As in Redis, a closed terminal or log pipe does not end the server.
			signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
			server, err := node.Start(args)
			if err != nil {
				return err
			}
			runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), server.Loops()+spareProcs))
			select {
			case <-cmd.Context().Done():
			case <-server.Done():
			}
			return server.Close()
		},
	}
}
