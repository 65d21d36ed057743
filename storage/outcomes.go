package storage

import (
	"context"

	"shoal/slots"
)

// AwaitOutcomes returns once no key of some slots is marked, and what has committed is in
// the log and the keys. The caller keeps new attempts out of the slots.
func (k *Keyspace) AwaitOutcomes(ctx context.Context, ranges ...slots.Range) error {
	if err := k.Attempts.AwaitSlots(ctx, ranges); err != nil {
		return err
	}
	return k.passLocks(ctx, ranges)
}
