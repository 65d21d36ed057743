package followers

import (
	"strconv"
	"testing"
	"time"
)

var start = time.Unix(1_800_000_000, 0)

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

func report(t *testing.T, table *Table, now time.Time, kind Kind, name string, reached time.Time) {
	t.Helper()
	if err := table.Report(now, kind, name, reached); err != nil {
		t.Fatal(err)
	}
}

func TestASilentFollowerFallsBehindAndIsForgottenAtLast(t *testing.T) {
	table := NewTable(start)
	report(t, table, at(10), Backup, "host:/dir", at(9.5))
	report(t, table, at(10), Changes, "host:7", at(10))
	for _, want := range []struct {
		now   float64
		count int
		lag   time.Duration
	}{{11, 2, 500 * time.Millisecond}, {40, 2, 30500 * time.Millisecond}, {100, 1, 90500 * time.Millisecond}} {
		if all := table.List(at(want.now)); len(all) != want.count || all[0].Lag != want.lag {
			t.Errorf("at %v s the followers are %+v, want %+v", want.now, all, want)
		}
	}
	if all := table.List(at(90_000)); len(all) != 0 {
		t.Errorf("after a day the followers are %+v", all)
	}
}

func TestACopyLagsFromTheLastWholeMoment(t *testing.T) {
	table := NewTable(start)
	report(t, table, at(1), Standby, "s", at(1))
	report(t, table, at(20), Standby, "s", time.Time{})
	if f := table.List(at(20))[0]; !f.Copying || f.Lag != 19*time.Second {
		t.Errorf("the follower is %+v", f)
	}
}

func TestAStandbyThatNobodyFeedsFallsBehind(t *testing.T) {
	table := NewTable(start)
	report(t, table, at(1), Source, "a:1", at(1))
	if f := table.Source(at(100), "a:1", at(40)); f.Lag != time.Minute {
		t.Errorf("with a report from before it became a standby again, the feed is %+v", f)
	}
	if all := table.List(at(1)); len(all) != 0 {
		t.Errorf("the source counts as a follower: %+v", all)
	}
}

func TestNamesAndTheirNumberAreBounded(t *testing.T) {
	table := NewTable(start)
	for _, name := range []string{"", "a b", "a,b", "a\r\nb", "é"} {
		if table.Report(start, Backup, name, start) == nil {
			t.Errorf("the name %q was taken", name)
		}
		report(t, table, start, Backup, CleanName(name), start)
	}
	for i := range Limit {
		report(t, table, at(1), Standby, strconv.Itoa(i), start)
	}
	if all := table.List(at(1)); len(all) != Limit || all[0].Kind != Standby {
		t.Errorf("%d followers are kept, the first %+v", len(all), all[0])
	}
}
