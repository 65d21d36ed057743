package apps

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/jobs"
	"shoal/e2e/internal/proc"
)

func TestApplicationsShareOneServer(t *testing.T) {
	t.Parallel()
	const count = 10
	server := proc.Run(t, proc.Options{})
	for _, app := range jobs.All {
		t.Run(app.Name, func(t *testing.T) {
			t.Parallel()
			run := jobs.Start(t, app, server.Addr())
			run.Submit(count)
			ledger := run.Finish()
			for job := range count {
				if ledger.Finished[job] != 1 || !ledger.Confirmed[job] || len(ledger.Acknowledged) != count {
					t.Fatalf("job %d did not run just once, with the right outcome: %+v", job, ledger)
				}
			}
			keyspace := server.Must(t, "INFO", "keyspace").Info()
			for _, db := range app.Databases {
				if keyspace["db"+strconv.Itoa(db)] == "" || keyspace["db0"] != "" {
					t.Errorf("want keys in database %d and none in 0, got %v", db, keyspace)
				}
			}
		})
	}
}
