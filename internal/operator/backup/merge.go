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
func (r Restore) merge(ctx context.Context, parts []*part, owners []owner, address string) error {
	loader, err := load.Open(ctx, r.Dialer, address)
	if err != nil {
		return err
	}
	defer loader.Close()
	var mu sync.Mutex
	tally := map[load.Outcome]int64{}
	found := func(key database.Key, o load.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		if tally[o]++; o == load.Different {
			r.Report.Say("Differs: %s", spell(key))
		}
	}
	verb, step := "Added", loader.Add
	if r.DryRun {
		verb, step = "Would add", loader.Compare
	}
	if err := r.send(ctx, loader, parts, owners, func(record storage.Record) error { return step(record, found) }); err != nil {
		return fmt.Errorf("%w; the merge is incomplete, and the same command finishes it", err)
	}
	r.Report.Say("%s %s. The cluster already has %d with the same value, and %d with another.",
		verb, status.Count(tally[load.Absent], "key"), tally[load.Same], tally[load.Different])
	if tally[load.Different] > 0 {
		r.Report.Say("Those keep the cluster's value. To overwrite some, use --replace --match PATTERN in place of --merge.")
	}
	r.sayLeftOut(parts)
	return nil
}

// spell quotes a key, and names its database unless that is 0.
func spell(key database.Key) string {
	if key.DB == 0 {
		return strconv.Quote(key.Name)
	}
	return fmt.Sprintf("%q in database %d", key.Name, key.DB)
}
