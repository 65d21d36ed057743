package migration

import "context"

// Room is a node's memory for keys.
type Room interface {
	// Reserve holds so many bytes until they are released, or says why they cannot be had.
	Reserve(bytes int64) error
	Release(bytes int64)
	// AwaitRoom returns once more keys may be stored, or fails if they never may.
	AwaitRoom(ctx context.Context) error
}

// recounts is how often a job's keys are measured as they arrive. The length of
// their commands says little of the memory that they take.
const recounts = 64

// reservation is the room that is held for those of a job's keys that are yet to come.
type reservation struct {
	// needed is the source's estimate for all, and held what is still reserved.
	needed, held int64
	// unmeasured counts the bytes applied since the keys were last measured.
	unmeasured int64
}

func (r *receiver) reserve(needed int64) error {
	err := r.migrator.Room.Reserve(needed)
	if err == nil {
		r.room.needed, r.room.held = r.room.needed+needed, r.room.held+needed
	}
	return err
}

// arrived follows so many bytes of commands, and releases the room that their keys now take.
func (r *receiver) arrived(bytes int) {
	if r.room.unmeasured += int64(bytes); r.room.held > 0 && r.room.unmeasured > r.room.needed/recounts {
		r.room.unmeasured = 0
		r.holdAtMost(r.room.needed - r.migrator.Keyspace.NewTx().UsageOf(r.job.Slots))
	}
}

func (r *receiver) holdAtMost(bytes int64) {
	bytes = min(max(0, bytes), r.room.held)
	r.migrator.Room.Release(r.room.held - bytes)
	r.room.held = bytes
}
