package disk

import (
	"errors"
	"syscall"
	"time"
)

// State says how a disk is doing. A higher one is worse.
type State uint8

// The states.
const (
	Sound State = iota
	// Slow keeps stalling replies, or has only just stopped doing so.
	Slow
	Full
	// Failing answers with an error other than a lack of room.
	Failing
	// Hung has not returned from a call in time.
	Hung
)

var stateNames = [...]string{Sound: "sound", Slow: "slow", Full: "full", Failing: "failing", Hung: "hung"}

func (s State) String() string { return stateNames[s] }

// Condition is what a Monitor makes of a disk.
type Condition struct {
	State State
	// Since is when the disk was last sound, and Cause names the call and the
	// file at fault. Both are zero for a sound disk.
	Since time.Time
	Cause string
}

// Bad reports whether a node with a sound disk would make a better master.
func (c Condition) Bad() bool { return c.State != Sound }

func stateOf(err error) State {
	switch {
	case errors.Is(err, ErrHung):
		return Hung
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return Full
	}
	return Failing
}

// Job is a use of the disk that a node cannot do without.
type Job uint8

// The jobs.
const (
	Appending Job = iota
	// Rewriting counts only while there is no append-only file without it.
	Rewriting
	// Saving counts only while its failure refuses writes.
	Saving
	StoringClusterState
	// Tiering counts while values cannot be moved to disk, or read from it.
	Tiering
	jobs
)

// Urgency says who waits for a call, and so how long it may take.
type Urgency uint8

// The urgencies.
const (
	// Urgent calls hold replies.
	Urgent Urgency = iota
	// Background calls hold no reply, such as the fsync of everysec.
	Background
	// Bulk calls move megabytes, for a snapshot or a rewrite.
	Bulk
)

// patience is how long a call may take before the disk counts as hung. The first
// two leave a failover time to end within two node timeouts: one that must do
// without the file takes longer than a handover.
func (u Urgency) patience(timeout time.Duration) time.Duration {
	return [...]time.Duration{Urgent: timeout / 2, Background: timeout, Bulk: 5 * timeout}[u]
}
