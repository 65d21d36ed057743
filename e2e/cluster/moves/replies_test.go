package moves

import (
	"fmt"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// Each line goes to the source, which owns the slots up to 8191, or to the target.
var refusals = map[move.Spelling][]string{
	move.Valkey: {
		"source GETSLOTMIGRATIONS",
		"source GETSLOTMIGRATIONS more",
		"source CANCELSLOTMIGRATIONS",
		"source MIGRATESLOTS",
		"source MIGRATESLOTS SLOTSRANGE 0 10",
		"source MIGRATESLOTS SLOTSRANGE 0 10 NODE",
		"source MIGRATESLOTS SLOTSRANGE 0 10 20 NODE $target",
		"source MIGRATESLOTS SLOTS 0 10 NODE $target",
		"source MIGRATESLOTS SLOTSRANGE 10 0 NODE $target",
		"source MIGRATESLOTS SLOTSRANGE 0 16384 NODE $target",
		"source MIGRATESLOTS SLOTSRANGE zero 10 NODE $target",
		"source MIGRATESLOTS SLOTSRANGE 0 10 5 15 NODE $target",
		"source MIGRATESLOTS SLOTSRANGE 9000 9010 NODE $target",
		"source MIGRATESLOTS SLOTSRANGE 8000 9000 NODE $target",
		"source MIGRATESLOTS SLOTSRANGE 0 10 NODE $source",
		"source MIGRATESLOTS SLOTSRANGE 0 10 NODE nobody",
		"source MIGRATESLOTS SLOTSRANGE 0 10 NODE 0123456789012345678901234567890123456789",
	},
	move.Redis: {
		"target MIGRATION STATUS ALL",
		"target MIGRATION STATUS ID nothing",
		"target MIGRATION STATUS some",
		"target MIGRATION CANCEL ALL",
		"target MIGRATION CANCEL ID nothing",
		"target MIGRATION CANCEL some",
		"target MIGRATION",
		"target MIGRATION EXPORT 0 10",
		"target MIGRATION IMPORT 0",
		"target MIGRATION IMPORT 0 10 20",
		"target MIGRATION IMPORT 10 0",
		"target MIGRATION IMPORT 0 16384",
		"target MIGRATION IMPORT zero 10",
		"target MIGRATION IMPORT 0 10 5 15",
		"target MIGRATION IMPORT 9000 9010",
		"target MIGRATION IMPORT 8000 9000",
	},
}

func TestRepliesAreThoseOfThePeers(t *testing.T) {
	t.Parallel()
	for _, spelling := range []move.Spelling{move.Valkey, move.Redis} {
		t.Run(string(spelling), func(t *testing.T) {
			want := converse(t, start(t, rig.Options{Program: proc.Program(spelling), Masters: 2}), spelling)
			got := converse(t, rig.Run(t, rig.Options{Masters: 2}), spelling)
			for i := range want {
				if got[i] != want[i] {
					t.Errorf("\n shoal: %s\n%6s: %s", got[i], spelling, want[i])
				}
			}
		})
	}
}

// converse returns the replies to the refused commands, and then those about one
// move, without ids and times.
func converse(t *testing.T, c *rig.Cluster, spelling move.Spelling) (transcript []string) {
	m := move.Move{Spelling: spelling, Source: c.Nodes[0], Target: c.Nodes[1], Last: 10}
	sides := map[string]*rig.Node{"source": m.Source, "target": m.Target}
	withIDs := strings.NewReplacer("$source", m.Source.ID, "$target", m.Target.ID)
	withNames := strings.NewReplacer(m.Source.ID, "$source", m.Target.ID, "$target")
	note := func(what string, reply wire.Reply) {
		transcript = append(transcript, what+" -> "+withNames.Replace(reply.String()))
	}
	for _, line := range refusals[spelling] {
		words := strings.Fields(withIDs.Replace(line))
		reply, err := sides[words[0]].Do(append([]string{"CLUSTER"}, words[1:]...)...)
		rig.Check(t, err)
		note(line, reply)
	}

	started, err := m.Start()
	rig.Check(t, err)
	id := started.Text
	if spelling == move.Redis {
		started.Text = fmt.Sprint(len(id), " characters")
	}
	note("start", started)
	proc.Eventually(t, "the slots have moved", m.Done)
	for _, side := range []string{"source", "target"} {
		proc.Eventually(t, "the job has ended", func() error { return spelling.Ended(sides[side]) })
		command := []string{"CLUSTER", "GETSLOTMIGRATIONS"}
		if spelling == move.Redis {
			command = []string{"CLUSTER", "MIGRATION", "STATUS", "ID", id}
		}
		for _, protocol := range []string{"2", "3"} {
			replies, err := sides[side].Connect(t).Pipeline([][]string{{"HELLO", protocol}, command})
			rig.Check(t, err)
			for _, job := range replies[1].Elems {
				blankFigures(job)
			}
			note("status on the "+side+" in RESP"+protocol, replies[1])
		}
	}
	return transcript
}

// blankFigures empties the numbers and the id in a job's status.
func blankFigures(job wire.Reply) {
	for i := 1; i < len(job.Elems); i += 2 {
		if name := job.Elems[i-1].Text; job.Elems[i].Kind == wire.Integer || name == "id" || name == "name" {
			job.Elems[i].Text = ""
		}
	}
}
