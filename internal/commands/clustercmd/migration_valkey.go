package clustercmd

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

const nodeIDLength = 40

// migrateSlots opens all the jobs of its request, or none.
func (f *family) migrateSlots(c *engine.Call) error {
	r := f.report(c)
	if !r.Topology.IsMaster(r.Self) {
		return engine.Error("ERR Slot migration can only be used on primary nodes.")
	}
	var (
		changes []topology.Change
		named   topology.SlotSet
	)
	for args := c.Args[2:]; len(args) > 0; args = args[2:] {
		if !engine.Is(args[0], "SLOTSRANGE") {
			return engine.ErrSyntax
		}
		set, rest, err := cutRanges(args[1:])
		if err != nil {
			return err
		}
		if err := r.exportable(set); err != nil {
			return err
		}
		if len(named.Intersect(set)) > 0 {
			return engine.Error("ERR Slot ranges in migrations overlap")
		}
		if args = rest; len(args) < 2 || !engine.Is(args[0], "NODE") {
			return engine.ErrSyntax
		}
		target, err := r.exportTarget(nodeID(args[1]))
		if err != nil {
			return err
		}
		if len(changes) == topology.MaxMigrations {
			return topology.ErrTooManyMigrations
		}
		named, changes = named.Union(set), append(changes, opening(r.Topology.ShardOf(r.Self), target, set))
	}
	err := commit(c.Context(), f.cluster, changes...)
	if errors.Is(err, topology.ErrSlotsMarked) {
		return engine.Error("ERR Slots are being manually migrated")
	}
	return c.OKUnless(err)
}

// cutRanges reads pairs of slots, up to the first word that is not a number.
func cutRanges(args [][]byte) (set topology.SlotSet, rest [][]byte, err error) {
	var (
		ranges []slots.Range
		named  [slots.Count]*slots.Range
	)
	for ; len(args) > 0; args = args[2:] {
		if _, number := resp.ParseInt(args[0]); !number {
			break
		}
		var r slots.Range
		if r.First, err = parseSlot(args[0]); err != nil {
			return nil, nil, err
		}
		if len(args) == 1 {
			return nil, nil, engine.Error("ERR No end slot for final slot range")
		}
		if r.Last, err = parseSlot(args[1]); err != nil {
			return nil, nil, err
		}
		if r.First > r.Last {
			return nil, nil, engine.Error(fmt.Sprintf("ERR Start slot number %d is greater than end slot number %d.", r.First, r.Last))
		}
		for slot := range r.All() {
			if earlier := named[slot]; earlier != nil {
				return nil, nil, engine.Error(fmt.Sprintf("ERR Slot range %d-%d overlaps with previous range %d-%d.", r.First, r.Last, earlier.First, earlier.Last))
			}
			named[slot] = &r
		}
		ranges = append(ranges, r)
	}
	if len(ranges) == 0 {
		return nil, nil, engine.Error("ERR No slot ranges specified")
	}
	return topology.NewSlotSet(ranges...), args, nil
}

// exportable says why this node cannot start to move a set of slots away.
func (r report) exportable(set topology.SlotSet) error {
	switch owner, orphan, whole := r.owner(set); {
	case owner == nil:
		return engine.Error(fmt.Sprintf("ERR Slot %d has no node served.", orphan))
	case !whole:
		return engine.Error("ERR Requested slots span multiple shards")
	case owner.Master != r.Self:
		return engine.Error("ERR Slots are not served by this node.")
	}
	if busy := r.moving(set); len(busy) > 0 {
		return engine.Error(fmt.Sprintf("ERR I am already migrating slot %d.", busy[0].First))
	}
	return nil
}

func (r report) exportTarget(id topology.NodeID) (*topology.Shard, error) {
	switch shard := r.Topology.ShardOf(id); {
	case len(id) != nodeIDLength:
		return nil, engine.Error("ERR Invalid node name: " + id)
	case shard == nil:
		return nil, engine.Error("ERR Unknown node name: " + id)
	case id == r.Self:
		return nil, engine.Error("ERR Target node can not be this node.")
	case shard.Master != id:
		return nil, engine.Error("ERR Target node is not a master")
	default:
		return shard, nil
	}
}

func (f *family) cancelSlotMigrations(c *engine.Call) error {
	r := f.report(c)
	count, err := r.cancel(c.Context(), func(m *topology.Migration) bool { return m.Source.Master == r.Self })
	if err != nil {
		return err
	}
	if count == 0 {
		return engine.Error("ERR No migrations ongoing")
	}
	return c.OK()
}

var (
	valkeyOutcomes = map[topology.Outcome]string{topology.Moved: "success", topology.Cancelled: "cancelled", topology.Failed: "failed"}
	valkeyExports  = map[topology.Phase]string{
		topology.Connecting: "connecting", topology.Snapshotting: "snapshotting",
		topology.Streaming: "waiting-to-pause", topology.Paused: "failover-paused",
	}
	valkeyImports = map[topology.Phase]string{
		topology.Connecting: "waiting-for-ack", topology.Snapshotting: "receiving-snapshot",
		topology.Streaming: "waiting-for-paused", topology.Paused: "failover-requested",
	}
)

func (f *family) getSlotMigrations(c *engine.Call) error {
	r := f.report(c)
	jobs := r.jobs(r.takesPart)
	c.Reply.Array(len(jobs))
	for _, j := range jobs {
		operation, phases := "EXPORT", valkeyExports
		if j.importing {
			operation, phases = "IMPORT", valkeyImports
		}
		updated := cmp.Or(j.Ended, j.Opened)
		if j.Outcome == "" {
			updated = time.Now().UnixMilli()
		}
		entry := beginFields(c.Reply)
		entry.text("name", string(j.ID))
		entry.text("operation", operation)
		entry.text("slot_ranges", spellRanges(j.Slots))
		entry.text("target_node", string(j.Target.Master))
		entry.text("source_node", string(j.Source.Master))
		entry.number("create_time", j.Opened/1000)
		entry.number("last_update_time", updated/1000)
		entry.number("last_ack_time", updated/1000)
		entry.text("state", cmp.Or(valkeyOutcomes[j.Outcome], phases[j.progress.Phase]))
		entry.text("message", j.Reason)
		entry.number("cow_size", 0) // Nothing forks.
		entry.number("remaining_repl_size", j.progress.Remaining)
		entry.end()
	}
	return nil
}
