package commands

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

// Times of consumers are not logged, and the other fields are not in every program's reply.
var localStreamFields = regexp.MustCompile(`"(radix-tree-\w+|seen-time|active-time|idmp-\w+|[pi]ids-\w+|nacked-count)" :-?\d+ `)

// TestStreamsBetweenPeers takes generated IDs, approximate trims and deliveries
// through each program's log and payload to another program.
func TestStreamsBetweenPeers(t *testing.T) {
	for _, pair := range [][2]proc.Program{{proc.Valkey, proc.Shoal}, {proc.Redis, proc.Shoal}, {proc.Shoal, proc.Valkey}, {proc.Shoal, proc.Redis}} {
		t.Run(fmt.Sprint(pair[0], " to ", pair[1]), func(t *testing.T) {
			source := proc.Run(t, proc.Options{Program: pair[0], Args: []string{"--repl-diskless-sync-delay", "0", "--stream-node-max-entries", "3"}})
			target := proc.Run(t, proc.Options{Program: pair[1], Args: []string{"--replicaof", source.Host, strconv.Itoa(source.Port)}})
			describe := func(server *proc.Server, key string) string {
				reply, err := server.Call("XINFO", "STREAM", key, "FULL", "COUNT", "0")
				return localStreamFields.ReplaceAllString(fmt.Sprint(reply, err), "")
			}
			alike := func(key string) func() error {
				return func() error {
					if got, want := describe(target, key), describe(source, "s"); got != want {
						return fmt.Errorf("got %s, want %s", got, want)
					}
					return nil
				}
			}
			source.Must(t, "XGROUP", "CREATE", "s", "g", "0", "MKSTREAM")
			proc.Eventually(t, "the first sync is done", alike("s"))
			for range 12 {
				for _, line := range []string{
					"XADD s MAXLEN ~ 9 LIMIT 5 * f 1", "XADD s * f v g w", "XTRIM s MINID ~ 1", "XREADGROUP GROUP g a COUNT 1 STREAMS s >",
					"XAUTOCLAIM s g b 0 - COUNT 2", "XREADGROUP GROUP g c NOACK COUNT 1 STREAMS s >",
				} {
					source.Must(t, strings.Fields(line)...)
				}
			}
			proc.Eventually(t, "the replica has the same stream", alike("s"))
			target.Must(t, "REPLICAOF", "NO", "ONE")
			target.Must(t, "RESTORE", "restored", "0", source.Must(t, "DUMP", "s").Text)
			if err := alike("restored")(); err != nil {
				t.Error(err)
			}
		})
	}
}
