package status

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/slots"
)

// answer is what one node said.
type answer struct {
	facts Facts
	moves []Move
	err   error
	// occupant is the id of another node that answered in its place.
	occupant string
}

func (a *answer) ask(ctx context.Context, client *redis.Client, id string, master, skipJobs bool) error {
	asked := time.Now()
	pipe := client.Pipeline()
	self, state, info := pipe.ClusterMyID(ctx), pipe.ClusterInfo(ctx), pipe.Info(ctx)
	var nodes *redis.StringCmd
	var jobs *redis.Cmd
	if master {
		nodes = pipe.ClusterNodes(ctx)
	}
	if master && !skipJobs {
		jobs = pipe.Do(ctx, "CLUSTER", "GETSLOTMIGRATIONS")
	}
	// A node may refuse the rest, as when it is loading, and still be described.
	if _, err := pipe.Exec(ctx); err != nil && (self.Val() == "" || state.Val() == "" || info.Val() == "") {
		return err
	}
	if self.Val() != id {
		a.occupant = self.Val()
		return fmt.Errorf("another node, %s, has its address", self.Val())
	}
	a.facts = parseFacts(remote.Info(info.Val() + "\n" + state.Val()))
	a.facts.AnswerMillis = time.Since(asked).Milliseconds()
	if nodes != nil {
		a.moves = parseMarks(nodes.Val(), id)
	}
	if jobs != nil {
		a.moves = append(a.moves, parseJobs(remote.ReplyOf(jobs))...)
	}
	return nil
}

func parseFacts(info remote.Info) Facts {
	byDatabase := map[database.ID]int64{}
	for _, db := range info.Databases() {
		byDatabase[db.ID] = db.Keys
	}
	return Facts{
		Release: info.Field("shoal_version"), Uptime: info.Int("uptime_in_seconds"),
		Keys: info.Keys(), KeysByDatabase: byDatabase, Clients: info.Int("connected_clients"),
		Memory: info.Int("used_memory"), MaxMemory: info.Int("maxmemory"), Tier: parseTier(info),
		Evicts: info.Field("maxmemory_policy") != "noeviction", Async: info.Field("cluster_write_ack") == "async",
		Offset: info.Int("master_repl_offset"), Loading: info.Field("loading") == "1",
		Linked: info.Field("master_link_status") == "up", Syncing: info.Field("master_sync_in_progress") == "1",
		Priority: topology.Priority(info.Int("cluster_my_priority")), Databases: info.Int("cluster_my_databases"),

		AppendOnly:    info.Field("aof_enabled") == "1",
		AppendFailed:  info.Field("aof_last_write_status") == "err",
		RewriteFailed: info.Field("aof_last_bgrewrite_status") == "err",
		SaveFailed:    info.Field("rdb_last_bgsave_status") == "err",
		Disk:          info.Field("disk_state"),
		DiskCause:     info.Field("disk_cause"),

		Losses: info.Int("shoal_unreviewed_losses"), SetAsideFiles: info.Int("shoal_set_aside_files"),

		CrossShard: parseCrossShard(info), Followers: parseFollowers(info),

		Down: info.Field("cluster_state") != "ok", Split: info.Field("cluster_split") == "1",
		Version: uint64(info.Int("cluster_topology_version")), Generation: info.Field("cluster_generation"),
	}
}

var markPattern = regexp.MustCompile(`\[(\d+)-([<>])-([0-9a-f]+)\]`)

// parseMarks finds the key-by-key moves in CLUSTER NODES, which shows a node's own only.
func parseMarks(nodes, self string) (moves []Move) {
	for _, mark := range markPattern.FindAllStringSubmatch(nodes, -1) {
		move := Move{Kind: KeyByKey, Slots: parseSlots(mark[1]), From: self, To: mark[3], Migrating: true}
		if mark[2] == "<" {
			move.From, move.To, move.Migrating, move.Importing = mark[3], self, false, true
		}
		moves = append(moves, move)
	}
	return moves
}

// parseJobs finds the open jobs in the reply of CLUSTER GETSLOTMIGRATIONS.
func parseJobs(reply remote.Reply) (moves []Move) {
	for _, job := range reply.List() {
		switch state := job.Field("state").Text(); state {
		case "success", "failed", "cancelled":
		default:
			moves = append(moves, Move{
				Kind: WholeSlots, Name: job.Field("name").Text(), State: state, Slots: parseSlots(job.Field("slot_ranges").Text()),
				From: job.Field("source_node").Text(), To: job.Field("target_node").Text(),
			})
		}
	}
	return moves
}

// parseSlots reads ranges such as "7 10-20".
func parseSlots(text string) topology.SlotSet {
	var ranges []slots.Range
	for span := range strings.FieldsSeq(text) {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		ranges = append(ranges, slots.Range{First: slots.Slot(number(first)), Last: slots.Slot(number(last))})
	}
	return topology.NewSlotSet(ranges...)
}

// number is 0 for an empty text.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
