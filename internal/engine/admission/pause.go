package admission

import "time"

// ClientPause is what CLIENT PAUSE holds back. Unlike PauseWrites, it lets a
// master go on pinging its replicas, so it may last for any time.
type ClientPause uint8

// The pauses. Each holds back expiry too.
const (
	NoPause ClientPause = iota
	PauseOfWrites
	PauseOfAll
)

// PauseClients starts a pause. With one under way, the wider kind and the later end stand.
func (c *Control) PauseClients(kind ClientPause, length time.Duration) {
	c.update(func(s *State) {
		s.ClientPause = max(s.ClientPause, kind)
		if end := time.Now().Add(length); end.After(s.ClientPauseEnd) {
			c.stopPauseTimer()
			s.ClientPauseEnd, c.pauseTimer = end, time.AfterFunc(length, c.endPauseIfDue)
		}
	})
}

// UnpauseClients ends the pause.
func (c *Control) UnpauseClients() { c.update(c.endPause) }

func (c *Control) endPauseIfDue() {
	c.update(func(s *State) {
		if !time.Now().Before(s.ClientPauseEnd) {
			c.endPause(s)
		}
	})
}

func (c *Control) endPause(s *State) {
	c.stopPauseTimer()
	s.ClientPause, s.ClientPauseEnd = NoPause, time.Time{}
}

func (c *Control) stopPauseTimer() {
	if c.pauseTimer != nil {
		c.pauseTimer.Stop()
	}
}
