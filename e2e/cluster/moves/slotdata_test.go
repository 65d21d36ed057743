package moves

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/rig"
)

// slotCounts returns the slots and their key-count, in the order of a SLOT-STATS reply.
func slotCounts(t *testing.T, n *rig.Node, filter string) string {
	var counts []string
	for _, entry := range n.Must(t, strings.Fields("CLUSTER SLOT-STATS "+filter)...).Elems {
		counts = append(counts, entry.Elems[0].Text+":"+entry.Elems[1].Field("key-count").Text)
	}
	return strings.Join(counts, " ")
}

func TestSlotStatsAndFlushSlotFollowAMove(t *testing.T) {
	c := start(t, twoShards())
	j := newJob(t, c, move.Valkey)
	slot := strconv.Itoa(rig.Slot(movingTag))
	onlySlot := fmt.Sprintf("SLOTSRANGE %s %s", slot, slot)
	j.Source.Must(t, "MSET", "{c}1", "a", "{c}2", "b", "{c}3", "c", "{c}4", "d", "{c}5", "e", "{c}6", "f", "{c}7", "g", "{c}8", "h")
	rig.Check(t, expect("the fullest slot", slotCounts(t, j.Source, "ORDERBY key-count LIMIT 1"), slot+":8"))

	j.startCrawling().Kill()
	rig.Check(t, expect("the target's figures during the job", slotCounts(t, j.Target, onlySlot), ""))
	reply, err := j.Target.Do("CLUSTER", "FLUSHSLOT", slot)
	rig.Check(t, err)
	rig.Check(t, expect("the target's reply to FLUSHSLOT", reply.Text, "MOVED "+slot+" "+j.Source.Addr()))

	// A flush on the source reaches the target's copy.
	j.Source.Must(t, "CLUSTER", "FLUSHSLOT", slot)
	j.plain = slices.DeleteFunc(j.plain, func(key string) bool { return rig.Slot(key) == rig.Slot(movingTag) })
	j.Source.Must(t, "SET", "{c}late", padding)
	j.plain = append(j.plain, "{c}late")
	j.limit(0)
	j.awaitEnd()
	rig.Check(t, j.Done())
	rig.Check(t, expect("the source's figures after the move", slotCounts(t, j.Source, onlySlot), ""))
	rig.Check(t, expect("the target's figures after the move", slotCounts(t, j.Target, onlySlot), slot+":1"))
	j.audit()
}
