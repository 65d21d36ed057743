package shard

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// Rank says how good a node's data is for its shard. The zero Rank is no data.
type Rank struct {
	HasData bool `json:"hasData,omitempty"`
	// Epoch is that of the data's last record, or 0 if that is unknown.
	Epoch  uint64 `json:"epoch,omitempty"`
	Offset int64  `json:"offset,omitempty"`
}

// Compare orders ranks from worst to best (rule 10).
func (r Rank) Compare(other Rank) int {
	switch {
	case r.HasData == other.HasData:
		return cmp.Or(cmp.Compare(r.Epoch, other.Epoch), cmp.Compare(r.Offset, other.Offset))
	case r.HasData:
		return 1
	}
	return -1
}

// A term's replication id begins with idMagic, a hash of the shard's id and the
// epoch, all in hexadecimal. So whatever records or passes on the id, be it a
// file, a snapshot or PSYNC, also carries the epoch (rule 4).
const (
	idMagic     = "50a1"
	epochDigits = 10
)

func idPrefix(shard topology.ShardID) string {
	return fmt.Sprintf("%s%08x", idMagic, crc32.ChecksumIEEE([]byte(shard)))
}

// ReplicationID returns an id for the term's log that ends as the id random does.
func (t Term) ReplicationID(random string) string {
	prefix := fmt.Sprintf("%s%0*x", idPrefix(t.Shard), epochDigits, t.Epoch)
	return prefix + random[len(prefix):]
}

// RankOf ranks, for a shard, data that stands at mark. Data from another shard
// is none; keys of unknown origin, such as a restored backup, rank last.
func RankOf(shard topology.ShardID, mark replog.Mark, hasKeys bool) Rank {
	if rest, ours := strings.CutPrefix(mark.ID, idPrefix(shard)); ours && len(rest) >= epochDigits {
		if epoch, err := strconv.ParseUint(rest[:epochDigits], 16, 64); err == nil {
			return Rank{HasData: true, Epoch: epoch, Offset: mark.Offset}
		}
	}
	return Rank{HasData: hasKeys && !strings.HasPrefix(mark.ID, idMagic)}
}
