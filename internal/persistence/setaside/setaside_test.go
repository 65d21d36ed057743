package setaside

import (
	"bufio"
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"shoal/internal/data/value"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/rdb"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
	"shoal/slots"
	"shoal/storage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, fsys disk.FS, dir string, names ...string) *Store {
	t.Helper()
	keys := storage.New()
	t.Cleanup(func() { must(t, keys.Close()) })
	for _, name := range names {
		keys.Load([]storage.Record{{Key: []byte(name), Value: value.Value{Type: value.String, Bytes: []byte("v")}}})
	}
	s, err := Open(fsys, dir, keys, slog.New(slog.DiscardHandler))
	must(t, err)
	return s
}

func slotsOf(keys ...string) (set topology.SlotSet) {
	for _, key := range keys {
		slot := slots.Of([]byte(key))
		set = set.Union(topology.SlotSet{{First: slot, Last: slot}})
	}
	return set
}

func TestTheFileHasTheSlotsKeysAndTheScripts(t *testing.T) {
	s := open(t, disk.OS{}, t.TempDir(), "shown", "hidden", "other")
	s.keys.Hide(slotsOf("hidden"))
	s.keys.Catalog.Load(catalog.Contents{Scripts: []*catalog.Script{catalog.NewScript([]byte("return 1"), catalog.Loaded)}})
	path, err := s.Save(t.Context(), "why", slotsOf("shown", "hidden"))
	must(t, err)
	file, err := os.ReadFile(path)
	must(t, err)
	var found []string
	summary, err := rdb.Scan(t.Context(), bufio.NewReader(bytes.NewReader(file)), func(r storage.Record) error {
		found = append(found, string(r.Key))
		return nil
	})
	must(t, err)
	if slices.Sort(found); !slices.Equal(found, []string{"hidden", "shown"}) || len(summary.Catalog.Scripts) != 1 {
		t.Errorf("the file has %q and %d scripts", found, len(summary.Catalog.Scripts))
	}
}

func TestNoKeysNoFile(t *testing.T) {
	dir := t.TempDir()
	s := open(t, disk.OS{}, dir, "other")
	for _, set := range []topology.SlotSet{nil, slotsOf("absent")} {
		path, err := s.Save(t.Context(), "why", set)
		if entries, _ := os.ReadDir(dir); path != "" || err != nil || len(entries)+len(s.Records()) > 0 {
			t.Errorf("slots %v: %q, %v, %v", set, path, err, entries)
		}
	}
}

func TestARecordLastsUntilClearedAndAFileUntilDeleted(t *testing.T) {
	dir := t.TempDir()
	path, err := open(t, disk.OS{}, dir, "a").Save(t.Context(), "why", slotsOf("a"))
	must(t, err)
	s := open(t, disk.OS{}, dir)
	got := s.Uncleared()
	if len(got) != 1 || got[0].Path != path || got[0].Reason != "why" || got[0].Keys != 1 {
		t.Fatalf("after a restart: %+v", got)
	}
	if s.Delete("../"+DirName+"/"+got[0].Name) == nil {
		t.Error("a path passed for a name")
	}
	must(t, s.Clear(got[0].Name))
	s = open(t, disk.OS{}, dir)
	if _, err := os.Stat(path); err != nil || len(s.Uncleared()) != 0 || len(s.Records()) != 1 {
		t.Fatalf("after clearing: %+v, %v", s.Records(), err)
	}
	must(t, s.Delete(got[0].Name))
	if entries, _ := os.ReadDir(s.dir); len(entries)+len(s.Records()) > 0 {
		t.Errorf("after deleting: %v, %+v", entries, s.Records())
	}
}

// full has no room for files with a suffix.
type full struct {
	disk.OS
	suffix string
}

var errFull = errors.New("no space left")

func (f full) Create(path string) (disk.File, error) {
	if strings.HasSuffix(path, f.suffix) {
		return nil, errFull
	}
	return f.OS.Create(path)
}

func TestAFailedSaveSaysSoAndLeavesNothing(t *testing.T) {
	for _, suffix := range []string{keysSuffix, recordSuffix} {
		s := open(t, full{suffix: suffix}, t.TempDir(), "a")
		_, err := s.Save(t.Context(), "why", slotsOf("a"))
		if entries, _ := os.ReadDir(s.dir); !errors.Is(err, errFull) || len(entries)+len(s.Records()) > 0 {
			t.Errorf("%s: %v, %v", suffix, err, entries)
		}
	}
}

func TestAFileWithoutASoundRecordIsStillReported(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, DirName), 0o700))
	for name, text := range map[string]string{
		"a.rdb": "", "b.rdb": "", "b.json": "{", "c.rdb": "", "c.json": `{"format":"shoal-set-aside","version":2,"cleared":true}`, "temp-d.rdb": "",
	} {
		must(t, os.WriteFile(filepath.Join(dir, DirName, name), []byte(text), 0o600))
	}
	if got := open(t, disk.OS{}, dir).Uncleared(); len(got) != 3 {
		t.Errorf("%+v", got)
	}
}

func TestVersion1IsRead(t *testing.T) {
	want := Facts{At: time.Date(2026, 12, 31, 2, 40, 25, 0, time.UTC), Reason: "another node was promoted without these writes", Keys: 200}
	if got := open(t, disk.OS{}, "testdata/version-1").Uncleared(); len(got) != 1 || got[0].Facts != want {
		t.Errorf("%+v", got)
	}
}
