package backup

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"shoal/internal/base/database"
	"shoal/internal/observe/status"
	"shoal/internal/operator/load"
	"shoal/storage"
)

// merge adds the keys that the cluster lacks, and names each that it has with
// another value. Every write is atomic and overwrites nothing, so clients may go on.
func (r Restore) merge(ctx context.Context, s *source, owners []owner, address string) error {
	loader, err := load.Open(ctx, r.Dialer, address)
	if err != nil {
		return err
	}
	defer loader.Close()
	var mu sync.Mutex
	outcomes := map[load.Outcome]int64{}
	found := func(key database.Key, o load.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		if outcomes[o]++; o == load.Different {
			r.Report.Say("Differs: %s", spell(key))
		}
	}
	verb, step := "Added", loader.Add
	if r.DryRun {
		verb, step = "Would add", loader.Compare
	}
	if err := r.send(ctx, loader, s, owners, address, func(record storage.Record) error { return step(record, found) }); err != nil {
		return err
	}
	r.Report.Say("%s %s. The cluster already has %d with the same value, and %d with another.",
		verb, status.Count(outcomes[load.Absent], "key"), outcomes[load.Same], outcomes[load.Different])
	if outcomes[load.Different] > 0 {
		r.Report.Say("Those keep the cluster's value. To overwrite some, use --replace --match PATTERN in place of --merge.")
	}
	return nil
}

// spell quotes a key, and names its database unless that is 0.
func spell(key database.Key) string {
	if key.DB == 0 {
		return strconv.Quote(key.Name)
	}
	return fmt.Sprintf("%q in database %d", key.Name, key.DB)
}
