package replication_test

import (
	"fmt"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
)

// Hashes and sets cross in a full sync, in the stream and as DUMP payloads.
func TestHashesAndSetsCrossToAndFromPeers(t *testing.T) {
	commands := func(prefix string) (all [][]string) {
		for _, size := range []int{20, 3000} {
			key := prefix + strconv.Itoa(size)
			hash, words, integers := key+"hash", key+"words", key+"integers"
			for i := range size {
				n := strconv.Itoa(i)
				all = append(all, []string{"HSET", hash, "f" + n, n}, []string{"SADD", words, "m" + n}, []string{"SADD", integers, n})
			}
			all = append(all, [][]string{
				{"HINCRBYFLOAT", hash, "f1", "0.1"},
				{"HINCRBYFLOAT", hash, "new", "1e3"},
				{"SUNIONSTORE", key + "union", words, integers},
				{"SPOP", key + "union", strconv.Itoa(2*size - 3)},
				{"SDIFFSTORE", key + "gone", words},
				{"SPOP", key + "gone", "5000"},
				{"SMOVE", words, key + "moved", "m1"},
				{"SPOP", words},
				{"SPOP", integers, strconv.Itoa(size / 2)},
			}...)
		}
		return all
	}
	debug := []string{"--enable-debug-command", "yes"}
	for _, pair := range [][2]proc.Program{{proc.Shoal, proc.Valkey}, {proc.Shoal, proc.Redis}, {proc.Valkey, proc.Shoal}, {proc.Redis, proc.Shoal}} {
		t.Run(fmt.Sprint(pair[0], " to ", pair[1]), func(t *testing.T) {
			master, replica := start(t, pair[0], debug...), start(t, pair[1], debug...)
			pipeline(t, master, commands("synced"))
			follow(t, replica, master)
			pipeline(t, master, commands("streamed"))
			want := master.Must(t, "DEBUG", "DIGEST").Text
			alike := func() error {
				if got := replica.Must(t, "DEBUG", "DIGEST").Text; got != want {
					return fmt.Errorf("its digest is %s, want %s", got, want)
				}
				return nil
			}
			proc.Eventually(t, "the replica has the same data", alike)

			replica.Must(t, "REPLICAOF", "NO", "ONE")
			replica.Must(t, "FLUSHALL")
			for _, key := range master.Must(t, "KEYS", "*").Strings() {
				replica.Must(t, "RESTORE", key, "0", master.Must(t, "DUMP", key).Text)
			}
			if err := alike(); err != nil {
				t.Error("after RESTORE:", err)
			}
		})
	}
}
