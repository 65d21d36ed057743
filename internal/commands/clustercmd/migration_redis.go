package clustercmd

import (
	"cmp"
	"errors"
	"fmt"

	"shoal/internal/engine"
	"shoal/internal/topology"
)

const (
	errMigrationArgument engine.Error = "ERR unknown argument"
	errMigrationArity    engine.Error = "ERR wrong number of arguments for 'cluster|migration' command"
)

func (f *family) migration(c *engine.Call) error {
	r, action, args := f.report(c), c.Args[2], c.Args[3:]
	if engine.Is(action, "IMPORT") {
		return r.importSlots(c, args)
	}
	cancel := engine.Is(action, "CANCEL")
	if !cancel && !engine.Is(action, "STATUS") {
		return errMigrationArgument
	}
	wanted, err := r.selection(args)
	if err != nil {
		return err
	}
	if !cancel {
		writeTasks(c, r.jobs(wanted))
		return nil
	}
	count, err := r.cancel(c.Context(), wanted)
	if err == nil {
		c.Reply.Count(count)
	}
	return err
}

// selection reads "ALL" or "ID id".
func (r report) selection(args [][]byte) (func(*topology.Migration) bool, error) {
	switch all, one := engine.Is(args[0], "ALL"), engine.Is(args[0], "ID"); {
	case all && len(args) == 1:
		return r.takesPart, nil
	case one && len(args) == 2:
		return func(m *topology.Migration) bool { return string(m.ID) == string(args[1]) }, nil
	case all || one:
		return nil, errMigrationArity
	}
	return nil, errMigrationArgument
}

func (r report) importSlots(c *engine.Call, args [][]byte) error {
	if len(args)%2 != 0 {
		return errMigrationArity
	}
	set, err := parseSlots(args, 2)
	if err != nil {
		return err
	}
	source, orphan, whole := r.owner(set)
	switch busy := r.moving(set); {
	case !r.Topology.IsMaster(r.Self):
		return engine.Error("ERR slot migration not allowed on replica.")
	case len(busy) > 0:
		return engine.Error("ERR overlapping import exists for slot range: " + spellRanges(busy[:1]))
	case source == nil:
		return engine.Error(fmt.Sprint("ERR slot has no owner: ", orphan))
	case !whole:
		return engine.Error("ERR slots belong to different source nodes")
	case source.Master == r.Self:
		return engine.Error("ERR this node is already the owner of the slot range")
	}
	open := opening(source, r.Topology.ShardOf(r.Self), set)
	err = commit(c.Context(), r.cluster, open)
	if errors.Is(err, topology.ErrSlotsMarked) {
		return engine.Error("ERR all slot states must be STABLE to start a slot migration task.")
	}
	if err == nil {
		c.Reply.BulkString(string(open.ID))
	}
	return err
}

var (
	redisOutcomes = map[topology.Outcome]string{topology.Moved: "completed", topology.Cancelled: "canceled", topology.Failed: "failed"}
	redisExports  = map[topology.Phase]string{
		topology.Connecting: "connecting", topology.Snapshotting: "send-bulk-and-stream",
		topology.Streaming: "send-stream", topology.Paused: "handoff",
	}
	redisImports = map[topology.Phase]string{
		topology.Connecting: "connecting", topology.Snapshotting: "accumulate-buffer",
		topology.Streaming: "wait-stream-eof", topology.Paused: "takeover",
	}
)

// writeTasks writes the reply of CLUSTER MIGRATION STATUS.
func writeTasks(c *engine.Call, jobs []job) {
	c.Reply.Array(len(jobs))
	for _, j := range jobs {
		operation, phases := "migrate", redisExports
		if j.importing {
			operation, phases = "import", redisImports
		}
		reason := j.Reason
		if j.Outcome == topology.Cancelled {
			reason = cmp.Or(reason, "Cancelled due to user request")
		}
		entry := beginFields(c.Reply)
		entry.text("id", string(j.ID))
		entry.text("slots", spellRanges(j.Slots))
		entry.text("source", string(j.Source.Master))
		entry.text("dest", string(j.Target.Master))
		entry.text("operation", operation)
		entry.text("state", cmp.Or(redisOutcomes[j.Outcome], phases[j.progress.Phase]))
		entry.text("last_error", reason)
		entry.number("retries", 0)
		entry.number("create_time", j.Opened)
		entry.number("start_time", j.Opened)
		entry.number("end_time", cmp.Or(j.Ended, -1))
		entry.number("write_pause_ms", j.PauseMillis)
		entry.end()
	}
}
