package broadcast

// Wakeup tells the one goroutine that receives from it to look again. Sends merge
// while that is busy, and none is lost.
type Wakeup chan struct{}

// NewWakeup returns a Wakeup that has not been sent.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Send never waits. Call it after changing the condition.
func (w Wakeup) Send() {
	select {
	case w <- struct{}{}:
	default:
	}
}
