// Command shoal is a Redis Cluster server and its operator's tool. This package
// holds only flags and subcommands.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"shoal/internal/base/secret"
	"shoal/internal/base/version"
	"shoal/internal/observe/process"
)

func main() {
	process.HideArguments()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "shoal:", withoutSecrets(secret.CutEcho(err.Error()), os.Args[1:]))
		os.Exit(1)
	}
}

func run() error {
	logging.Disable() // go-redis logs each failed dial, which the tool and the dashboard expect and report themselves
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Once the first signal has begun an orderly stop, a second one kills.
	context.AfterFunc(ctx, stop)

	root := &cobra.Command{
		Use:           "shoal",
		Short:         "A Redis Cluster in one binary",
		Version:       version.Shoal,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serverCommand(), clusterCommand(), proxyCommand(), versionCommand())
	return root.ExecuteContext(ctx)
}
