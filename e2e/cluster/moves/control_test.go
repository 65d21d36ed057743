package moves

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func TestAJobIsCalledOff(t *testing.T) {
	c := start(t, twoShards())
	for _, way := range []struct {
		spelling      move.Spelling
		side, command string
		state         string
	}{
		{move.Valkey, "source", "CLUSTER CANCELSLOTMIGRATIONS", "cancelled"},
		{move.Redis, "target", "CLUSTER MIGRATION CANCEL ALL", "canceled"},
		{move.Redis, "source", "CLUSTER MIGRATION CANCEL ALL", "canceled"},
		{move.Valkey, "source", "FLUSHALL", "failed"},
		{move.Valkey, "target", "FLUSHALL", "failed"},
		{move.Valkey, "source's replica", "CLUSTER FAILOVER", "failed"},
		{move.Valkey, "target's replica", "CLUSTER FAILOVER", "failed"},
	} {
		t.Run(way.command+" on the "+way.side, func(t *testing.T) {
			j := newJob(t, c, way.spelling)
			if way.command != "FLUSHALL" {
				j.startLedgers()
			}
			j.startCrawling().Kill()
			sides := map[string]*rig.Node{
				"source": j.Source, "source's replica": replicaOf(t, c, j.Source),
				"target": j.Target, "target's replica": replicaOf(t, c, j.Target),
			}
			opened := j.openID()
			sides[way.side].Must(t, strings.Fields(way.command)...)
			if way.command == "FLUSHALL" && way.side == "source" {
				j.plain = nil
			}
			j.awaitEnd()
			if way.command == "CLUSTER FAILOVER" {
				rig.Check(t, awaitMaster(sides[way.side]))
			}
			c.MustSettle(t)
			for _, n := range []*rig.Node{j.Source, j.Target} {
				rig.Check(t, expect("the state on "+n.String(), j.states(n)[opened], way.state))
			}
			j.aim()
			if j.Source != sides["source"] && j.Source != sides["source's replica"] {
				t.Fatal("the slots have moved")
			}
			j.awaitDropped()
			j.finish()
			j.audit()
		})
	}
}

func awaitMaster(n *rig.Node) error {
	return proc.Poll(proc.Patience, func() error { return n.Expect("role", "master", "INFO", "replication") })
}

func replicaOf(t *testing.T, c *rig.Cluster, master *rig.Node) *rig.Node {
	view := master.MustView(t)
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *rig.Node) bool { return view[n.ID].Master == master.ID })]
}

// states returns the state of each job that a node lists, by id.
func (j *job) states(n *rig.Node) map[string]string {
	jobs, err := j.Spelling.Jobs(n)
	rig.Check(j.t, err)
	states := map[string]string{}
	for _, listed := range jobs {
		states[listed.Field("id").Text+listed.Field("name").Text] = listed.Field("state").Text
	}
	return states
}

// openID returns the id of the job that is open on the source.
func (j *job) openID() string {
	for id, state := range j.states(j.Source) {
		if move.IsOpen(state) {
			return id
		}
	}
	j.t.Fatal("the source lists no open job")
	return ""
}

// A limit promises a least time, which no slow machine can break.
func TestTheRateLimitHolds(t *testing.T) {
	j := newJob(t, start(t, twoShards()), move.Redis)
	j.pad("ballast", 2*ballastKeys)
	j.limit(ballastKeys * ballastSize)
	began := time.Now()
	rig.Check(t, j.Run())
	if took := time.Since(began); took < 1500*time.Millisecond {
		t.Errorf("two seconds' worth moved in %v", took)
	}
	j.audit()
}

func TestTheTargetShowsNothingBeforeTheMove(t *testing.T) {
	c := start(t, twoShards())
	j := newJob(t, c, move.Valkey)
	key := j.startCrawling().Must(t, "KEYS", "ballast*").Elems[0].Text
	slot := strconv.Itoa(rig.Slot(key))
	moved := fmt.Sprintf("-MOVED %s %s", slot, j.Source.Addr())
	for _, n := range []*rig.Node{j.Target, replicaOf(t, c, j.Target)} {
		conn := n.Connect(t)
		for _, step := range [][2]string{
			{"READONLY", "+OK"}, {"DBSIZE", ":0"}, {"KEYS *", "*[]"}, {"RANDOMKEY", "$nil"}, {"SCAN 0 COUNT 100000", `*["0" *[]]`},
			{"GET " + key, moved}, {"ASKING", "+OK"}, {"GET " + key, moved}, {"INFO keyspace", `"# Keyspace\r\n"`},
		} {
			reply, err := conn.Do(strings.Fields(step[0])...)
			rig.Check(t, err)
			if reply.String() != step[1] {
				t.Errorf("%s on %s gives %.200s, want %s", step[0], n, reply, step[1])
			}
		}
	}
	j.limit(0)
	proc.Eventually(t, "the slots have moved", j.Done)
	j.audit()
}

func TestBlockedClientsAreRedirected(t *testing.T) {
	j := newJob(t, start(t, twoShards()), move.Valkey)
	var waiters []*wire.Conn
	commands := []string{"BLPOP {c}list 0", "BZPOPMIN {c}zset 0", "BLMOVE {c}from {c}to LEFT LEFT 0", "XREAD BLOCK 0 STREAMS {c}stream $", "BLPOP {b}stays 0"}
	for _, command := range commands {
		conn := j.Source.Connect(t)
		rig.Check(t, conn.Send(strings.Fields(command)...))
		waiters = append(waiters, conn)
	}
	proc.Eventually(t, "all are blocked", func() error {
		return j.Source.Expect("blocked_clients", strconv.Itoa(len(commands)), "INFO", "clients")
	})
	rig.Check(t, j.Run())
	j.Source.Must(t, "RPUSH", "{b}stays", "here")
	for i, conn := range waiters {
		want := fmt.Sprintf("-MOVED %d %s", rig.Slot(movingTag), j.Target.Addr())
		if i == len(waiters)-1 {
			want = `*["{b}stays" "here"]`
		}
		reply, err := conn.Receive()
		rig.Check(t, errors.Join(err, expect("the reply to "+commands[i], reply.String(), want)))
	}
}

func TestBothSpellingsSeeAndCancelOneJob(t *testing.T) {
	j := newJob(t, start(t, twoShards()), move.Valkey)
	j.startCrawling().Kill()
	id, first := j.openID(), strconv.Itoa(firstSlot)
	for _, step := range []struct {
		node          *rig.Node
		command, want string
	}{
		{j.Source, "MIGRATESLOTS SLOTSRANGE 0 " + first + " NODE " + j.Target.ID, "ERR I am already migrating slot " + first + "."},
		{j.Target, "MIGRATION IMPORT 0 " + first, "ERR overlapping import exists for slot range: " + first + "-" + first},
		{j.Source, "SETSLOT " + first + " MIGRATING " + j.Target.ID, "ERR Slot export in progress."},
		{j.Target, "MIGRATION CANCEL ID " + id, "1"},
	} {
		reply, err := step.node.Do(strings.Fields("CLUSTER " + step.command)...)
		rig.Check(t, errors.Join(err, expect("the reply to "+step.command, reply.Text, step.want)))
	}
	j.awaitEnd()
	for spelling, state := range map[move.Spelling]string{move.Valkey: "cancelled", move.Redis: "canceled"} {
		j.Spelling = spelling
		for _, n := range []*rig.Node{j.Source, j.Target} {
			rig.Check(t, expect("the state on "+n.String(), j.states(n)[id], state))
		}
	}
	j.awaitDropped()
	j.audit()
}
