package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"shoal/cluster/internal/statefile"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/topology"
)

// The spare is rewritten at most once in sparePace, and for at most a spareShare-th of the time.
const (
	sparePace  = 100 * time.Millisecond
	spareShare = 50
)

// openState opens the cluster-config-file. It refuses to give a new identity to the
// data of a node that had one, whose cluster may be waiting for that data.
func openState(s *config.Settings, log *slog.Logger) (*statefile.File, statefile.Contents, error) {
	path := s.Path(s.ClusterConfigFile)
	file, stored, err := statefile.Open(path)
	if err != nil || stored.State.Self != "" || !hasData(s) {
		return file, stored, err
	}
	if !statefile.HasSpare(path) {
		log.Warn("Starting as a new node on existing data, since there is no cluster-config-file. If this was a node of a cluster, "+
			"its keys may be the only copy: do not empty it, and see \"A lost cluster-config-file\" in docs/topology.md", "file", path)
		return file, stored, nil
	}
	spare := statefile.SparePath(path)
	return nil, stored, errors.Join(fmt.Errorf("%s is missing or empty, but the data beside it is that of a node of a cluster, and may be the only copy. "+
		"To rejoin as that node with its data, run `cp %s %s` and start again. To be a new node instead, delete %s", path, spare, path, spare),
		file.Close(), os.Remove(path))
}

// hasData reports whether the node may have keys on disk.
func hasData(s *config.Settings) bool {
	increments, _ := os.ReadDir(s.Path(s.AppendDirname))
	_, err := os.Stat(s.Path(s.DBFilename))
	return len(increments) > 0 || !errors.Is(err, fs.ErrNotExist)
}

// keepSpare makes the spare of the cluster-config-file follow the topology in that.
func (c *Cluster) keepSpare(ctx context.Context) {
	s := c.settings.Current()
	path := s.Path(s.ClusterConfigFile)
	var kept *topology.Topology
	var failure error
	write := func() {
		state := c.agreement.writer.saved.Load()
		if state.Snapshot.Topology == kept {
			return
		}
		err := statefile.WriteSpare(path, statefile.Contents{State: *state, Peers: c.bus.Peers()})
		if err == nil {
			kept = state.Snapshot.Topology
		} else if failure == nil {
			c.log.Warn("Cannot write the spare of the cluster-config-file", "error", err)
		}
		failure = err
	}
	defer write()
	for ctx.Err() == nil {
		began := time.Now()
		write()
		pause := max(sparePace, spareShare*time.Since(began))
		if failure != nil {
			_ = pulse.Sleep(ctx, max(pause, time.Second))
		} else if pulse.Sleep(ctx, pause) == nil {
			_, _ = await(ctx, c, c.agreement.writer.wrote)
		}
	}
}
