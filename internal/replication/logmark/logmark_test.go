package logmark

import (
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

func TestTheSampleOfVersion1IsReadAndWritten(t *testing.T) {
	seven := topology.SlotSet{{First: 7, Last: 7}}
	marks := []Mark{
		{Time: 300},
		{Kind: Released, Time: 5, Shard: "b", Slots: topology.SlotSet{{First: 1, Last: 2}, seven[0]}},
		{Kind: Received, Time: 6, After: 5, Shard: "a", Slots: seven, First: "b"},
		{Kind: Moving}, {Kind: Moved},
		{Kind: Scope, Slots: topology.AllSlots(), Split: seven},
		{Kind: Asked}, {Kind: Answered},
		{Kind: Decided, After: 9},
	}
	sample, err := os.ReadFile("testdata/marks-1.txt")
	lines := strings.Split(strings.TrimSpace(string(sample)), "\n")
	if err != nil || len(lines) != len(marks) || len(marks) != int(kinds) {
		t.Fatal(len(lines), err)
	}
	for i, line := range lines {
		text, _ := strconv.Unquote(strings.TrimSpace(line))
		if written := marks[i].AppendText(nil); string(written) != text || !Is(written) {
			t.Errorf("%s is written as %q", line, written)
		}
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, marks[i]) {
			t.Errorf("%s reads as %+v and %v", line, got, err)
		}
		for length := len(prefix); length < len(text); length++ {
			if _, err := Parse([]byte(text[:length])); err == nil {
				t.Errorf("%q was taken for whole", text[:length])
			}
		}
	}
}

func TestAWriteIsMarkedOnlyWhenItsTimeWouldBeWrong(t *testing.T) {
	var clock Clock
	log := replog.NewLog()
	marks := func(at time.Time) bool {
		before := log.End()
		clock.Stamp(log, at.UnixMilli())
		return log.End() != before
	}
	began := time.Now()
	if marks(began) {
		t.Error("a stopped clock marks")
	}
	if clock.Start(); !marks(began) || marks(began) || !marks(time.Now().Add(Precision)) {
		t.Error("it must mark once in each period")
	}
	if clock.Observe(clock.Now() - 1); marks(began) {
		t.Error("a time that is behind needs no mark")
	}
	ahead := Time(began.Add(time.Hour).UnixMicro())
	if clock.Observe(ahead); !marks(began) || clock.Now() != ahead+1 || clock.Append(log, Mark{}) != ahead+2 {
		t.Errorf("after %d the time is %d", ahead, clock.Now())
	}
}

func TestTheFirstMarkOfAShardIsKept(t *testing.T) {
	var clock Clock
	clock.Replay(&Mark{Kind: Received, Time: 1, First: "a"}, 10)
	clock.Replay(&Mark{Kind: Received, Time: 2, First: "a"}, 20)
	if got := clock.First(); got != (First{"a", 1, 10}) {
		t.Error(got)
	}
	if clock.Replay(&Mark{Kind: Received, Time: 3, First: "b"}, 30); clock.First() != (First{"b", 3, 30}) {
		t.Error(clock.First())
	}
}
