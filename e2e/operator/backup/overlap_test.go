package backup_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestARestoreKeepsOtherRestoresAndImportsOut(t *testing.T) {
	source, dir := cluster(t, 1, 0).Nodes[0], filepath.Join(t.TempDir(), "backup")
	source.Must(t, "SET", "key", "restored")
	start(t, "backup", source.Addr(), dir).succeeds(t, "")
	target := cluster(t, 1, 0).Nodes[0]

	// The first has found the cluster empty, and has yet to write its first key.
	target.Must(t, "CLIENT", "PAUSE", "600000", "WRITE")
	first := start(t, "restore", dir, target.Addr())
	proc.Eventually(t, "the restore holds the cluster", func() error {
		if !strings.Contains(target.Must(t, "INFO", "clients").Text, "blocked_clients:1") {
			return errors.New("it has not tried to write")
		}
		return nil
	})
	second, third := start(t, "restore", dir, target.Addr()), start(t, "import", source.Addr(), target.Addr(), "--replace")
	second.refuses(t, "is writing to")
	third.refuses(t, "another restore")
	target.Must(t, "CLIENT", "UNPAUSE")
	first.succeeds(t, "Restored 1 key")
}
