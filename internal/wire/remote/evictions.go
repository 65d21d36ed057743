package remote

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Evictions remembers how many keys some servers had evicted, so that whoever
// fills them can tell whether they kept everything.
type Evictions struct {
	dialer *Dialer
	before map[string]int64
}

// WatchEvictions reads the servers' counts.
func (d *Dialer) WatchEvictions(ctx context.Context, addresses []string) (Evictions, error) {
	e := Evictions{d, map[string]int64{}}
	for _, address := range addresses {
		_, info, err := d.Server(ctx, address)
		if err != nil {
			return e, err
		}
		e.before[address] = info.Int("evicted_keys")
	}
	return e, nil
}

// Check fails if a server has evicted keys since. It passes over one that does
// not answer, which may have been replaced.
func (e Evictions) Check(ctx context.Context) error {
	for _, address := range slices.Sorted(maps.Keys(e.before)) {
		_, info, err := e.dialer.Server(ctx, address)
		if n := info.Int("evicted_keys") - e.before[address]; err == nil && n > 0 {
			return fmt.Errorf("%s has evicted %d keys to stay within its maxmemory of %d: raise that, or add masters", address, n, info.Int("maxmemory"))
		}
	}
	return nil
}
