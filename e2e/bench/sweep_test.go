package main

import (
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

// unswept are the commands that no peer has, that only tools use, or that work on whole databases.
var unswept = strings.Fields(`
	GETLEASE SETLEASE XCFGSET XIDMPRECORD PFDEBUG PFSELFTEST
	CLUSTER MIGRATE RESTORE RESTORE-ASKING RESTORE-PIECE MOVE SWAPDB FLUSHALL FLUSHDB DBSIZE CLUSTERSCAN`)

func TestTheSweepRunsEveryDataCommand(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--appendonly", "no"}})
	d, err := newDriver(server)
	if err != nil {
		t.Fatal(err)
	}
	defer d.hangUp()
	size, swept := shape{keys: 2, elements: 10, bytes: 16}, slices.Clone(unswept)
	run := func(first, uses, conns int, team ...template) {
		t.Helper()
		w, _ := deal(size, first, uses, conns, 1, team...)
		if err := d.send(w); err != nil {
			t.Errorf("%q: %v", team, err)
		}
	}
	used := 0
	for _, f := range families {
		server.Must(t, "FLUSHALL")
		run(0, 20, 1, f.fill.onBothKeys())
		for _, row := range f.parse() {
			used += 20
			run(used, 2, 1, row.before+";"+row.command+";"+row.after)
			swept = append(swept, row.command.commands(size, 0)[0][0])
		}
	}
	for _, m := range mixes {
		server.Must(t, "FLUSHALL")
		run(0, 2, 1, m.fill.onBothKeys())
		run(2, 6, 2*len(m.team), m.team...)
	}
	for _, category := range strings.Fields("keyspace string bitmap hash list set sortedset geo hyperloglog stream") {
		for _, name := range server.Must(t, "ACL", "CAT", category).Strings() {
			if name, _, _ = strings.Cut(strings.ToUpper(name), "|"); !slices.Contains(swept, name) {
				t.Errorf("%s has no row in the sweep", name)
			}
		}
	}
}
