package blocking

// Keys counts the keys that have a waiter for which chosen is true. That must not wait or use the queues.
func (qs *Queues[W]) Keys(chosen func(W) bool) (n int64) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, q := range qs.queues {
		for e := q.places.Front(); e != nil; e = e.Next() {
			if chosen(placeAt[W](e).Waiter) {
				n++
				break
			}
		}
	}
	return n
}
