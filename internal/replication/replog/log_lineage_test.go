package replog

import (
	"slices"
	"testing"
)

func TestLineageHasEachIDSinceTheDataWasAdopted(t *testing.T) {
	l := NewLog()
	l.SetBacklogSize(1 << 20)
	l.KeepBacklog(true)
	l.Append([]byte("of other data"))
	l.Adopt(Mark{"a", 100})
	for _, id := range []string{"b", "c"} {
		l.Append([]byte("12345"))
		l.Branch(id)
	}
	l.Append([]byte("1"))
	if got := slices.Compact(l.Lineage()); !slices.Equal(got, []Mark{{"c", 111}, {"b", 110}, {"a", 105}}) {
		t.Error(got)
	}
}
