package consensus

import "time"

// An election waits for several disks in turn, and would never end if that took
// longer than its timeout. So for slowDiskMemory after a slow save, a voter's
// timeout is that of savesPerElection such saves, up to maxElectionTimeout.
const (
	savesPerElection   = 3
	slowDiskMemory     = 10 * time.Second
	maxElectionTimeout = 4 * time.Second
)

func (v *voter) timeout(now time.Duration) time.Duration {
	if now < v.slowUntil {
		return v.slowTimeout
	}
	return electionTimeout
}

// allowForSave takes the time from the start of a save to the next input.
func (c *Core) allowForSave(took time.Duration) {
	timeout := min(savesPerElection*took, maxElectionTimeout)
	if v := c.voter; v != nil && timeout > electionTimeout {
		if timeout >= v.timeout(c.now) {
			v.slowTimeout, v.slowUntil = timeout, c.now+slowDiskMemory
		}
		c.postponeElection()
	}
}

// tickRaft ticks the leader's raft, which resigns after so many ticks without a
// word from a majority. Such ticks are stretched as the election timeout is.
func (c *Core) tickRaft() {
	v, heard := c.voter, 0
	for _, seat := range c.topology().Voters {
		if seat.Node == c.state.Self || v.ticks-v.heardAt[seat.RaftID] < 2*heartbeatTicks {
			heard++
		}
	}
	stretch := (v.timeout(c.now) - electionTimeout) / (electionTimeout / TickInterval)
	if heard < c.topology().Majority() && c.now < v.tickedAt+stretch {
		return
	}
	v.ticks, v.tickedAt = v.ticks+1, c.now
	v.raft.Tick()
}
