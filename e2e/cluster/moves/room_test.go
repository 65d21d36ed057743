package moves

import (
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/rig"
)

func TestATargetWithoutRoomSaysSoAndKeepsItsKeys(t *testing.T) {
	j := newJob(t, start(t, twoShards()), move.Valkey)
	j.pad("ballast", 2*ballastKeys)
	j.Target.Must(t, "CONFIG", "SET", "maxmemory", "2mb", "maxmemory-policy", "volatile-lru")
	_, err := j.Start()
	rig.Check(t, err)
	j.awaitEnd()
	jobs, err := j.Spelling.Jobs(j.Source)
	rig.Check(t, err)
	if j.Done() == nil || len(jobs) != 1 || !strings.Contains(jobs[0].Field("message").Text, "maxmemory") {
		t.Fatalf("the source lists %v", jobs)
	}
	rig.Check(t, j.Target.Expect("evicted_keys", "0", "INFO", "stats"))
	j.Target.Must(t, "CONFIG", "SET", "maxmemory", "8mb")
	j.finish()
	j.audit()
}
