// Package memory owns the limit on the process's memory, the budgets into which that
// is divided, and the return of garbage to the system. Those who take memory hold
// themselves to their budgets. Of Shoal it imports only pulse.
package memory

import (
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

// Source says where a limit comes from.
type Source string

// The sources. Without the setting, the lowest of the others applies.
const (
	Setting      Source = "maxmemory-process"
	Cgroup       Source = "cgroup"
	AddressSpace Source = "address-space"
	Host         Source = "host"
	// Unknown means that the system tells of none.
	Unknown Source = "unknown"
)

// Limit is the most memory that the process may take.
type Limit struct {
	Bytes  int64
	Source Source
}

// Least is the lowest limit under which a process can work.
const Least = 64 << 20

// unlimited leaves room for arithmetic.
const unlimited = 1 << 56

// find asks the system. A source that cannot be read sets no limit.
func find() Limit {
	lowest := Limit{unlimited, Unknown}
	for _, s := range []struct {
		Source
		read func() (uint64, error)
	}{{Host, memlimit.FromSystem}, {Cgroup, memlimit.FromCgroup}, {AddressSpace, fromAddressSpace}} {
		if bytes, err := s.read(); err == nil && bytes < uint64(lowest.Bytes) {
			lowest = Limit{int64(bytes), s.Source}
		}
	}
	return lowest
}

// fromAddressSpace gives half of what "ulimit -v" left at the start. Neither the
// arena nor the Go heap ever unmaps, so each may come to need that much.
func fromAddressSpace() (uint64, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil {
		return 0, err
	}
	if limit.Cur >= math.MaxInt64 {
		return 0, memlimit.ErrNoLimit
	}
	return (limit.Cur - min(limit.Cur, uint64(mappedAtStart()))) / 2, nil
}

var mappedAtStart = sync.OnceValue(func() int64 {
	mapped, _, _ := sizes()
	return mapped
})

// Resident returns the resident size of the process, which is known only on Linux.
func Resident() (bytes int64, known bool) {
	_, bytes, known = sizes()
	return bytes, known
}

func sizes() (mapped, resident int64, known bool) {
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &mapped, &resident)
	}
	page := int64(os.Getpagesize())
	return mapped * page, resident * page, err == nil
}

// OfHost returns the size of the host's memory, or 0 if that is not known.
func OfHost() int64 {
	bytes, _ := memlimit.FromSystem()
	return int64(bytes)
}
