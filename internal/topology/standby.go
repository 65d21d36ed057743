package topology

import "slices"

// StandbyKey in database 0 of a standby says how far that has come. It is always
// past its time, so clients do not see it, and it goes once the cluster is promoted.
const StandbyKey = "shoal:standby"

// StandbyState is where a cluster stands with the one that it follows.
type StandbyState string

// The states. A cluster that has never been a standby has none.
const (
	// Fenced takes no client's writes, while the tool checks that a copy would destroy nothing.
	// The rest of the record is still as it was, so the step can be taken back.
	Fenced    StandbyState = "fenced"
	Following StandbyState = "following"
	// Promoting takes no more of the source's changes, and no client's writes yet.
	Promoting StandbyState = "promoting"
	Promoted  StandbyState = "promoted"
)

// maxStandbyText bounds the texts of a Standby together.
const maxStandbyText = 256 << 10

const errStandbyMarks Refusal = "A standby moves only whole slots, as shoal cluster rebalance does: end the key-by-key move first, or do not begin it"

// Standby is a cluster's record of following another.
type Standby struct {
	// Term rises with each change of the record. Only a connection that names the present one may write.
	Term uint64 `json:"term"`
	// Holder is a random text, which tells apart two tools that ask for one term.
	Holder string       `json:"holder"`
	State  StandbyState `json:"state"`
	// Since is when the state began, in Unix milliseconds.
	Since int64 `json:"since"`
	// Name is what the source calls this standby.
	Name          string    `json:"name"`
	Source        ClusterID `json:"source"`
	SourceAddress string    `json:"sourceAddress"`
	// Promotions counts those that the data has been through, in any cluster.
	Promotions uint64 `json:"promotions,omitempty"`
	// Cursor is how far it had come in the source's feed when it was promoted, and Reached that in Unix milliseconds.
	Cursor  string `json:"cursor,omitempty"`
	Reached int64  `json:"reached,omitempty"`
}

// Active reports whether the cluster is a standby now. It then refuses clients' writes, and neither expires nor evicts.
func (s Standby) Active() bool {
	return s.State == Fenced || s.State == Following || s.State == Promoting
}

// SetStandby replaces the record of the term before its own.
type SetStandby struct {
	Standby Standby `json:"standby"`
}

func (SetStandby) level() Level { return LevelFeed }

func (c SetStandby) apply(t *Topology) error {
	switch s := c.Standby; {
	case !s.Active() && s.State != Promoted, len(s.Holder)+len(s.Name)+len(s.Source)+len(s.SourceAddress)+len(s.Cursor) > maxStandbyText:
		return Refusal("The record of the standby has an unknown state, or is too large")
	case s != t.Standby && s.Term != t.Standby.Term+1:
		return ErrStale
	}
	t.Standby = c.Standby
	return nil
}

// checkStandby rules out MIGRATE, which would drop the keys that are past their time and that the source may yet write to.
func (t *Topology) checkStandby() error {
	if t.Standby.Active() && slices.ContainsFunc(t.Shards, func(s Shard) bool { return len(s.Marks) > 0 }) {
		return errStandbyMarks
	}
	return nil
}
