package engine

// Waiters counts what blocked commands wait for.
type Waiters struct {
	// Keys have a waiter, and KeysUntilDeleted one whose wait ends if the key is deleted.
	Keys, KeysUntilDeleted int64
	// Timed are the commands that wait for keys with a timeout.
	Timed int64
}

// Waiters is safe on any goroutine: a task's spec and deadline are set before it joins a queue.
func (e *Engine) Waiters() Waiters {
	timed := map[*Task]bool{}
	e.blocked.Each(func(t *Task) {
		if !t.deadline.IsZero() {
			timed[t] = true
		}
	})
	return Waiters{
		Keys:             e.blocked.Keys(func(*Task) bool { return true }),
		KeysUntilDeleted: e.blocked.Keys(func(t *Task) bool { return t.request.spec.Name == "XREADGROUP" }),
		Timed:            int64(len(timed)),
	}
}
