package sharing

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shoal/internal/config"
	"shoal/internal/engine/acl"
)

func rewritten[T any](t *testing.T, path string) (stored []byte, value T) {
	t.Helper()
	stored, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(stored, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	if written, err := json.Marshal(value); err != nil || !bytes.Equal(written, bytes.TrimSpace(stored)) {
		t.Errorf("%s is written again as %s, %v", path, written, err)
	}
	return stored, value
}

func open(t *testing.T, record []byte) (*config.Store, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "nodes.conf"+recordSuffix), record, 0o600); err != nil {
		t.Fatal(err)
	}
	store, err := config.Load([]string{"--dir", dir, "--timeout", "5"}, nil)
	if err == nil {
		_, err = Open(store, slog.New(slog.DiscardHandler))
	}
	return store, err
}

func TestTheSamplesMeanWhatTheyDid(t *testing.T) {
	rewritten[question](t, "testdata/question-1.json")
	stored, r := rewritten[record](t, "testdata/record-1.json")
	if old := acl.Split(r.Users.Given[acl.DefaultName]).Hashes[0]; !slices.Contains(r.Users.Past, passwordDigest(acl.DefaultName, old)) {
		t.Error("the withdrawn password is not recognised")
	}
	store, err := open(t, stored)
	if err != nil {
		t.Fatal(err)
	}
	if s := store.Current(); s.MaxMemory != 1024 || s.Text("timeout") != "5" {
		t.Errorf("maxmemory is %d and timeout %s, want the cluster's 1024 and the node's 5", s.MaxMemory, s.Text("timeout"))
	}
}

func TestAnUnreadableRecordStopsTheStart(t *testing.T) {
	for record, want := range map[string]string{"": "delete it", `{"format":1,"users":`: "delete it", `{"format":2}`: "newer release"} {
		if _, err := open(t, []byte(record)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", record, err, want)
		}
	}
}
