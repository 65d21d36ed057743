// Package filters tests Bloom and cuckoo filters through stock clients and real servers.
package filters

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
)

func answer[T any](t *testing.T, cmd interface{ Result() (T, error) }) T {
	t.Helper()
	got, err := cmd.Result()
	if err != nil {
		t.Fatalf("%.200v: %v", cmd, err)
	}
	return got
}

func expect[T any](t *testing.T, cmd interface{ Result() (T, error) }, want T) {
	t.Helper()
	if diff := cmp.Diff(want, answer(t, cmd)); diff != "" {
		t.Errorf("%.200v (-want +got):\n%s", cmd, diff)
	}
}

func TestGoRedis(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			r, ctx := redis.NewClient(&redis.Options{Addr: s.Addr(), Protocol: protocol}), t.Context()
			defer r.Close()
			s.Must(t, "FLUSHALL")

			expect(t, r.BFReserveExpansion(ctx, "b", 0.0001, 2, 4), "OK")
			expect(t, r.BFAdd(ctx, "b", "one"), true)
			expect(t, r.BFMAdd(ctx, "b", "one", 2, 3.5), []bool{false, true, true})
			expect(t, r.BFExists(ctx, "b", 2), true)
			expect(t, r.BFMExists(ctx, "b", "one", "other"), []bool{true, false})
			expect(t, r.BFCard(ctx, "b"), 3)
			size := answer(t, r.BFInfoSize(ctx, "b")).Size
			expect(t, r.BFInfo(ctx, "b"), redis.BFInfo{Capacity: 10, Size: size, Filters: 2, ItemsInserted: 3, ExpansionRate: 4})
			expect(t, r.BFInsert(ctx, "fixed", &redis.BFInsertOptions{Capacity: 50, Error: 1e-7, NonScaling: true}, "a", "a"), []bool{true, false})
			expect(t, r.BFInfoExpansion(ctx, "fixed"), redis.BFInfo{})

			expect(t, r.CFReserveWithArgs(ctx, "c", &redis.CFReserveOptions{Capacity: 1000, BucketSize: 4, MaxIterations: 9, Expansion: 2}), "OK")
			expect(t, r.CFAdd(ctx, "c", "one"), true)
			expect(t, r.CFAddNX(ctx, "c", "one"), false)
			expect(t, r.CFInsert(ctx, "c", &redis.CFInsertOptions{NoCreate: true}, "one", "two"), []bool{true, true})
			expect(t, r.CFInsertNX(ctx, "c", nil, "two", "three"), []int64{0, 1})
			expect(t, r.CFCount(ctx, "c", "one"), 2)
			expect(t, r.CFDel(ctx, "c", "two"), true)
			expect(t, r.CFMExists(ctx, "c", "one", "two"), []bool{true, false})
			size = answer(t, r.CFInfo(ctx, "c")).Size
			expect(t, r.CFInfo(ctx, "c"), redis.CFInfo{
				Size: size, NumBuckets: 256, NumFilters: 1, NumItemsInserted: 3, NumItemsDeleted: 1, BucketSize: 4, ExpansionRate: 2, MaxIteration: 9,
			})
			expect(t, r.CFCompact(ctx, "c"), "OK")

			for d := answer(t, r.BFScanDump(ctx, "b", 0)); d.Iter != 0; d = answer(t, r.BFScanDump(ctx, "b", d.Iter)) {
				expect(t, r.BFLoadChunk(ctx, "b2", d.Iter, d.Data), "OK")
			}
			for d := answer(t, r.CFScanDump(ctx, "c", 0)); d.Iter != 0; d = answer(t, r.CFScanDump(ctx, "c", d.Iter)) {
				expect(t, r.CFLoadChunk(ctx, "c2", d.Iter, d.Data), "OK")
			}
			expect(t, r.Dump(ctx, "b2"), answer(t, r.Dump(ctx, "b")))
			expect(t, r.Dump(ctx, "c2"), answer(t, r.Dump(ctx, "c")))
		})
	}
}

func TestRedisPy(t *testing.T) {
	// Debian's python3-redis is for the system's Python, which may not be first on PATH.
	pythons := []string{"/usr/bin/python3", "python3"}
	i := slices.IndexFunc(pythons, func(python string) bool { return exec.Command(python, "-c", "import redis.commands.bf").Run() == nil })
	if i < 0 {
		proc.Missing(t, "python3-redis is not installed")
	}
	s := proc.Run(t, proc.Options{})
	if out, err := exec.CommandContext(t.Context(), pythons[i], "testdata/redis_py.py", s.Host, strconv.Itoa(s.Port)).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
