package monitoring_test

import (
	"net/http"
	"testing"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestAHungFsyncShowsEverywhere(t *testing.T) {
	t.Parallel()
	proc.Tool(t, "strace")
	s := rig.Run(t, rig.Options{Masters: 1, HTTP: true, Brisk: true}).Nodes[0].Server
	undo, err := fault.HangSyncs(s)
	rig.Check(t, err)
	defer func() { rig.Check(t, undo()) }()
	s.Must(t, "SET", "k", "v")

	await(t, s, samples{`disk_state{state="hung"}`: 1, `disk_state{state="sound"}`: 0})
	rig.Check(t, answers(s, "/readyz", http.StatusServiceUnavailable, "its disk is hung"))
	rig.Check(t, answers(s, "/healthz", http.StatusOK, "running, but its disk is hung"))
	proc.Operate(t, false, "is hung: fsync", "status", s.Addr())
	awaitAbove(t, s, "aof_delayed_fsyncs_total", 0)
	s.AwaitLog(t, "the disk is hung")
	s.Must(t, "SET", "k", "still served")

	rig.Check(t, undo())
	awaitReady(t, s)
	proc.AwaitHealthy(t, s.Addr(), "")
}
