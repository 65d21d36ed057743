package node

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"

	"shoal/cluster"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/observe/process"
	"shoal/internal/wire/certs"
	"shoal/internal/wire/transport"
	"shoal/storage"
)

// Check returns the error that Start would give for these settings, their users and their
// certificates, and writes its warnings to out. It opens no port and neither reads nor writes
// the data, so it can run beside the server that it is about.
func Check(args []string, out io.Writer) error {
	settings, err := load(args)
	if err != nil {
		return err
	}
	a := newAssembly(settings)
	defer a.requestStop()
	a.logger = slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelWarn}))
	process.ReportSettings(settings, a.logger)
	if s := settings.Current(); s.LogFile != "" {
		if _, err := os.Stat(filepath.Dir(s.Path(s.LogFile))); err != nil {
			return fmt.Errorf("logfile: %w", err)
		}
	}
	if a.certs, err = certs.Open(settings, a.logger); err != nil {
		return err
	}
	a.Keyspace = storage.New()
	a.engine = engine.New(a.Parts)
	if err = a.engine.Memory.Check(a.logger); err == nil {
		err = a.installCommands()
	}
	return errors.Join(err, a.Keyspace.Close())
}

// load reads the settings, and refuses those that do not go together.
func load(args []string) (*config.Store, error) {
	settings, err := config.Load(args, os.Environ())
	if err != nil {
		return nil, err
	}
	s := settings.Current()
	switch {
	case s.ClusterEnabled && s.ReplicaOf != config.Endpoint{}:
		err = errors.New("replicaof cannot be used with cluster-enabled; use CLUSTER REPLICATE")
	case s.ClusterEnabled:
		err = cluster.CheckSettings(s)
		settings.Check(func(_, next *config.Settings) error { return cluster.CheckSettings(next) })
	case s.SentinelPort != 0:
		err = errors.New("sentinel-port needs cluster-enabled yes, since the nodes fail over as a cluster of one shard")
	case s.ProxyPort != 0:
		err = errors.New("proxy-port needs cluster-enabled yes; a node on its own is one server already")
	}
	if err == nil {
		err = transport.CheckSettings(s)
	}
	if err == nil && s.RoleChangeProgram != "" {
		if _, err = exec.LookPath(s.RoleChangeProgram); err != nil {
			err = fmt.Errorf("role-change-program must be the path of a program, with no arguments: %w", err)
		}
	}
	return settings, err
}
