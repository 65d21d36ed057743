package metrics

import (
	"net"
	"strconv"
	"strings"
	"time"

	"shoal/internal/replication"
)

func (s Scrape) replication(replicator *replication.Replicator) {
	status := replicator.Status()
	offset := status.History.Current.Offset
	s.Gauge("replication_offset_bytes", "Where the node's log ends.", offset)
	s.Gauge("replication_buffer_bytes", "The memory of the log.", replicator.Log.Memory())
	s.Counter("replication_sent_bytes_total", "Bytes sent to replicas.", status.Sent)
	s.Counter("replication_received_bytes_total", "Bytes received from masters.", status.Received)
	s.Counter("replication_full_syncs_total", "Full copies begun for replicas.", status.FullSyncs)
	s.Counter("replication_partial_syncs_total", "Replicas that resumed from the backlog.", status.Resumed)
	if master := status.Master; master != nil {
		s.Flag("master_link_up", "On a replica, whether it follows its master and, in a cluster, is in sync.", master.Up)
		s.Flag("master_sync_in_progress", "On a replica, whether it is receiving a full copy.", master.State == replication.Syncing)
	}

	// A replica that reconnects may have two links for a while, and a series can be given only once.
	type delay struct {
		bytes  int64
		silent time.Duration
	}
	delays := map[string]delay{}
	for _, r := range status.Replicas {
		if r.Online {
			// The replica announces this text.
			address := strings.ToValidUTF8(net.JoinHostPort(r.IP, strconv.Itoa(r.Port)), "?")
			delays[address] = delay{max(delays[address].bytes, offset-r.Offset), max(delays[address].silent, r.Silent)}
		}
	}
	s.Gauge("connected_replicas", "Replicas that follow this node's log.", int64(len(delays)))
	for address, d := range delays {
		s.Gauge("replication_lag_bytes", "How much of the log a replica has not acknowledged.", d.bytes, Label{"replica", address})
		s.Real("replication_silence_seconds", "The time since a replica last answered.", d.silent.Seconds(), Label{"replica", address})
	}
}
