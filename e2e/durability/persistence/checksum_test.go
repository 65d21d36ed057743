package persistence_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestChangedByteOfAValueIsRefused(t *testing.T) {
	for name, stop := range map[string]func(*proc.Server) error{
		"stopped": (*proc.Server).Terminate,
		"killed":  func(s *proc.Server) error { s.Kill(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			s := run(t, proc.Shoal)
			fill(t, s, "key:", 100)
			want := digest(t, s)
			s.Must(t, "SET", "last", "precious")
			rig.Check(t, stop(s))
			path, sound := lastIncrement(t, s)
			at := bytes.LastIndex(sound, []byte("*3\r\n$3\r\nSET"))
			rig.Check(t, os.WriteFile(path, bytes.Replace(sound, []byte("precious"), []byte("previous"), 1), 0o600))
			refusesToStart(t, s, filepath.Base(path), "at offset "+strconv.Itoa(at), "checksum")

			rig.Check(t, os.Truncate(path, int64(at)))
			rig.Check(t, s.Restart())
			wantDigest(t, s, want)
		})
	}
}

func TestPeersRepairAndContinueAFileWithChecksums(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer proc.Program) {
		for name, c := range map[string]struct {
			cutBefore string
			tool      bool
		}{
			"in a transaction":             {"*1\r\n$4\r\nEXEC", false},
			"in a transaction, with --fix": {"EXEC", true},
			"before a checksum":            {"#crc32c", false},
		} {
			t.Run(name, func(t *testing.T) {
				shoal, other := run(t, proc.Shoal), prepare(t, peer, "--appendonly", "yes")
				fill(t, shoal, "key:", 100)
				shoal.Kill()
				path, content := lastIncrement(t, shoal)
				rig.Check(t, os.Truncate(path, int64(bytes.LastIndex(content, []byte(c.cutBefore)))))
				if c.tool {
					fix := exec.CommandContext(t.Context(), proc.Tool(t, string(peer)+"-check-aof"), "--fix", filepath.Join(filepath.Dir(path), "appendonly.aof.manifest"))
					fix.Stdin = bytes.NewReader([]byte("y\n"))
					if out, err := fix.CombinedOutput(); err != nil {
						t.Fatalf("%v\n%s", err, out)
					}
				}
				other.Dir = shoal.Dir
				for _, s := range []*proc.Server{other, shoal} {
					rig.Check(t, s.Restart())
					if reply := s.Must(t, "EXISTS", "key:99"); reply.Text != "1" {
						t.Fatalf("%v lacks the last key before the cut", s)
					}
					fill(t, s, s.Addr(), 10)
					want := digest(t, s)
					shutDown(t, s)
					rig.Check(t, shoal.Restart())
					wantDigest(t, shoal, want)
					shoal.Kill()
				}
			})
		}
	})
}
