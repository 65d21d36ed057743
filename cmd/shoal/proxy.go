package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"shoal/internal/base/memory"
	"shoal/internal/config"
	"shoal/internal/observe/process"
	"shoal/internal/proxy"
	"shoal/internal/wire/remote"
)

// proxySettings are the server's settings that a proxy has too.
var proxySettings = []string{
	"port", "bind", "protected-mode", "unixsocket", "unixsocketperm", "maxclients", "timeout", "tcp-keepalive", "tcp-backlog", "io-threads",
	"proto-max-bulk-len", "client-query-buffer-limit", "client-output-buffer-limit", "maxmemory-clients", "maxmemory-process", "availability-zone",
	"http-port", "http-allowed-hosts", "http-pprof", "loglevel", "logfile", "pidfile",
	"tls-port", "tls-cert-file", "tls-key-file", "tls-key-file-pass", "tls-ca-cert-file", "tls-ca-cert-dir", "tls-auth-clients",
	"tls-protocols", "tls-auto-reload-interval",
}

func proxyCommand() *cobra.Command {
	options := proxy.Options{Dialer: new(remote.Dialer)}
	cmd := &cobra.Command{
		Use:   "proxy [flags] SEED...",
		Short: "Show a cluster as one standalone server",
		Long: `Show a cluster as one standalone server, to clients that know nothing of clusters.

A SEED is the HOST:PORT of any node. The proxy keeps no state, so any number can
run side by side. Each client logs in as its own user: --user only reads the slot map.

--tls, --cacert, --cert and --key are for reaching the nodes. The flags that are
settings of a server mean the same here, and can be given as SHOAL_NAME variables.
docs/proxy.md has the rest.`,
		Example: `  shoal proxy --port 6380 127.0.0.1:30001 127.0.0.1:30002
  shoal proxy --read-from-replicas --availability-zone b --cache-size 64mb 10.0.0.1:6379`,
	}
	applyAccess, flags := accessFlags(cmd, options.Dialer), cmd.Flags()
	flags.DurationVar(&options.Timeout, "request-timeout", 10*time.Second, "how long to hold a request while its shard fails over, and to wait for a silent node")
	flags.BoolVar(&options.ReadFromReplicas, "read-from-replicas", false, "send reads to replicas, those in --availability-zone first; they may be stale")
	flags.BoolVar(&options.LooseOrder, "loose-order", false, "keep only the order of each key's commands in a pipeline, and split MSET, MGET and DEL by slot; this is faster")
	cacheSize := flags.String("cache-size", "0", "the most `memory` for replies to reads of hot keys, such as 64mb; 0 means no cache")
	for _, name := range proxySettings {
		initial, doc := config.Describe(name)
		flags.String(name, initial, strings.ReplaceAll(doc, "`", ""))
	}
	cmd.RunE = func(cmd *cobra.Command, seeds []string) error {
		size, err := config.ParseMemory(*cacheSize)
		switch {
		case len(seeds) == 0:
			return errors.New("name at least one node of the cluster, as in: shoal proxy --port 6380 127.0.0.1:30001")
		case err != nil || size < 0 || size > math.MaxInt:
			return fmt.Errorf("--cache-size: %s is not a size such as 64mb", strconv.Quote(*cacheSize))
		case options.Timeout < 100*time.Millisecond || options.Timeout > time.Hour:
			return errors.New("--request-timeout must lie between 100ms and 1h")
		}
		if err := applyAccess(); err != nil {
			return err
		}
		if options.Settings, err = loadProxySettings(cmd); err != nil {
			return err
		}
		running, err := process.Open(options.Settings)
		if err != nil {
			return err
		}
		defer running.Close()
		memory.OwnProcess()
		signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
		options.Seeds, options.CacheSize, options.Logger = seeds, int(size), running.Logger
		return proxy.Run(cmd.Context(), options)
	}
	return cmd
}

// loadProxySettings leaves out the other settings' variables, which a proxy may share with its nodes.
func loadProxySettings(cmd *cobra.Command) (*config.Store, error) {
	var args, environment []string
	for _, name := range proxySettings {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			args = append(args, "--"+name, flag.Value.String())
		}
		prefix := "SHOAL_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "="
		environment = append(environment, slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, prefix) })...)
	}
	store, err := config.Load(args, environment)
	if err == nil && store.Current().MaxMemoryClients.IsPercent() {
		err = errors.New("--maxmemory-clients takes a size such as 2gb, since a proxy has no maxmemory")
	}
	return store, err
}
