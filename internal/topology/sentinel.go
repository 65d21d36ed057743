package topology

import (
	"slices"
	"strings"

	"shoal/slots"
)

const (
	// MinSentinelNodes is the fewest nodes of which a majority outlives any one.
	MinSentinelNodes = 3

	maxSentinelName = 128

	errOneShard Refusal = "A cluster with a Sentinel name has one shard, which owns every slot"
	errBadName  Refusal = "A Sentinel name has 1 to 128 printable ASCII characters, and no space"
)

// NameSentinel gives a cluster the master name by which Sentinel clients find it.
// From then on it has one shard with slots, and looks like a standalone server.
type NameSentinel struct {
	Name string `json:"name"`
}

func (NameSentinel) level() Level { return LevelSentinel }

func (c NameSentinel) apply(t *Topology) error {
	if err := CheckSentinelName(c.Name); err != nil {
		return err
	}
	if t.Sentinel == "" && t.AssignedSlots() > 0 {
		return Refusal("Only a cluster without slots can be given a Sentinel name")
	}
	t.Sentinel = c.Name
	return nil
}

// CheckSentinelName refuses what could not be one word of a message or of INFO.
func CheckSentinelName(name string) error {
	if name == "" || len(name) > maxSentinelName || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errBadName
	}
	return nil
}

// SentinelShard returns the shard that Sentinel clients are led to, or nil.
func (t *Topology) SentinelShard() *Shard {
	if t.Sentinel == "" {
		return nil
	}
	return t.Owner(0)
}

// checkOneShard keeps all slots alike in a cluster with a Sentinel name, so that a
// command may use any number of them.
func (t *Topology) checkOneShard() error {
	if t.Sentinel != "" && (len(t.Migrations) > 0 || slices.ContainsFunc(t.Shards, func(s Shard) bool {
		return len(s.Marks) > 0 || len(s.Slots) > 0 && s.Slots.Len() < slots.Count
	})) {
		return errOneShard
	}
	return nil
}
