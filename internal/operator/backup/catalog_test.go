package backup

import (
	"slices"
	"testing"

	"shoal/internal/operator/replay"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
)

func TestAGapCostsOnlyTheLibrariesThatNoShardHasAnyMore(t *testing.T) {
	var c mergedCatalog
	code := func(name string) string {
		return "#!lua name=" + name + "\nredis.register_function('" + name + "', function() end)"
	}
	snapshot := func(set topology.SlotSet, names ...string) {
		var contents catalog.Contents
		for _, name := range names {
			library, err := catalog.ParseLibrary(code(name))
			if err != nil {
				t.Fatal(err)
			}
			contents.Libraries = append(contents.Libraries, library)
		}
		c.addSnapshot(set, contents)
	}
	expect := func(want ...string) {
		t.Helper()
		var names []string
		for _, library := range c.Libraries().All {
			names = append(names, library.Name)
		}
		if slices.Sort(names); !slices.Equal(names, want) {
			t.Errorf("the libraries are %v, want %v", names, want)
		}
	}
	low := topology.SlotSet{{Last: 99}}
	high := topology.AllSlots().Minus(low)
	snapshot(low, "both", "low")
	snapshot(high, "both", "high")
	if err := c.amend(replay.Command("FUNCTION", "LOAD", code("logged"))); err != nil {
		t.Fatal(err)
	}
	snapshot(low, "new")
	expect("both", "high", "logged", "new")
	snapshot(high, "high")
	expect("high", "new")
}
