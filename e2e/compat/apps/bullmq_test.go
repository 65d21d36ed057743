package apps

import (
	_ "embed" // for the program
	"testing"

	"shoal/e2e/internal/nodejs"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

//go:embed testdata/bullmq.js
var bullMQProgram string

// queuePrefix is a hash tag, as BullMQ needs in a cluster.
const queuePrefix = "{shop}"

type bullMQReport struct {
	// Checked counts the jobs of each kind that were read back.
	Checked map[string]int
	// Faults are jobs that are lost, unfinished, early or wrong, and refusals by the server.
	Faults []string
}

func TestBullMQCompletesEveryJob(t *testing.T) {
	if err := nodejs.Installed("bullmq"); err != nil {
		proc.Missing(t, err.Error())
	}
	c := start(t)
	shop, err := nodejs.Start[bullMQReport](bullMQProgram, append([]string{queuePrefix}, c.Addrs()...)...)
	rig.Check(t, err)
	defer shop.Close()

	upheave(t, c, queuePrefix, 60, func() (int64, error) {
		master, _, err := c.Shard(queuePrefix)
		if err != nil {
			return 0, err
		}
		reply, err := master.Call("ZCARD", queuePrefix+":orders:completed")
		completed, _ := reply.Int()
		return completed, err
	})

	report, err := shop.Finish()
	rig.Check(t, err)
	t.Logf("jobs: %v", report.Checked)
	for _, kind := range []string{"plain", "urgent", "delayed", "flaky", "flow", "part"} {
		if report.Checked[kind] == 0 {
			t.Errorf("there was no %s job", kind)
		}
	}
	if len(report.Faults) > 0 {
		t.Errorf("%d faults, among them %q", len(report.Faults), report.Faults[:min(10, len(report.Faults))])
	}
}
