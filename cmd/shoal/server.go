package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"shoal/internal/base/memory"
	"shoal/node"
)

// spareProcs keeps busy event loops from starving heartbeats and raft.
const spareProcs = 3

// startGrace is how long a signal waits for a starting node to be able to stop
// in order.
const startGrace = 2 * time.Second

func serverCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "server [redis.conf] [--name value ...] [--check] [--force-users]",
		Short: "Run one server, standalone or as a node of a cluster",
		Long: `Run one server, standalone or as a node of a cluster.

Settings have Redis's names and units. Flags beat SHOAL_NAME variables in the
environment, which beat the file. docs/configuration.md lists them.

  --check        test the settings, users and certificates, and start nothing
  --force-users  put the users in these settings in force over those that the
                 cluster has stored, to regain access`,
		Example: `  shoal server --port 7000 --cluster-enabled yes
  SHOAL_APPENDONLY=no shoal server /etc/redis/redis.conf`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeSettings,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "--help") || len(args) > 0 && args[0] == "-h" {
				return cmd.Help()
			}
			if i := slices.Index(args, "--check"); i >= 0 {
				err := node.Check(slices.Delete(slices.Clone(args), i, i+1), os.Stdout)
				if err == nil {
					_, err = fmt.Println("The settings are valid.")
				}
				return err
			}
			// As in Redis, a closed terminal or log pipe does not end the server.
			signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
			memory.OwnProcess()
			if err := serve(cmd.Context(), args); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil // told to stop while it was loading
		},
	}
}

// serve runs a node until ctx ends or the node stops. It returns before the node
// has ended only if that is still loading, when it has no write to lose.
func serve(ctx context.Context, args []string) error {
	started, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		server, err := node.Start(args)
		close(started)
		if err != nil {
			ended <- err
			return
		}
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), server.Loops()+spareProcs))
		select {
		case <-ctx.Done():
		case <-server.Done():
		}
		ended <- server.Close()
	}()
	select {
	case <-started:
	case <-ctx.Done():
		select {
		case <-started:
		case <-time.After(startGrace):
			return context.Canceled
		}
	}
	return <-ended
}
