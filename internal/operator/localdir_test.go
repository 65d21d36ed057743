package operator

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/internal/persistence/setaside"
)

func TestOneCommandAtATimeChangesALocalCluster(t *testing.T) {
	l := Local{Dir: t.TempDir()}
	unlock, err := l.lock()
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	for _, err := range []error{l.Start(t.Context()), l.Add(t.Context(), Role{}), l.Remove(t.Context(), 0, true)} {
		if err == nil || !strings.Contains(err.Error(), "another command") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAStoppedNodesSetAsideKeysAreNoticed(t *testing.T) {
	node := localNodeAt(t.TempDir(), 7000)
	dir := filepath.Join(node.dir, setaside.DirName)
	if err := os.MkdirAll(dir, 0o700); err != nil || node.checkNothingSetAside() != nil {
		t.Fatal(err, node.checkNothingSetAside())
	}
	if err := os.WriteFile(filepath.Join(dir, "keys.rdb"), nil, 0o600); err != nil || node.checkNothingSetAside() == nil {
		t.Errorf("the file went unnoticed: %v", err)
	}
}
