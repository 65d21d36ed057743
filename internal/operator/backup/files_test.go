package backup

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/operator/progress"
)

const (
	fixture   = "testdata/version-1"
	firstFile = "shoal-bevldyav-shard-1.rdb"
	lastFile  = "shoal-bevldyav-shard-2.rdb"
	peerFiles = "../../persistence/rdb/testdata/"
)

// A change is made to a directory.
type change func(t *testing.T, dir string)

func edit(name string, alter func([]byte) []byte) change {
	return func(t *testing.T, dir string) {
		text, err := os.ReadFile(filepath.Join(dir, name))
		ensure.NoError(t, err)
		ensure.NoError(t, os.WriteFile(filepath.Join(dir, name), alter(text), 0o600))
	}
}

func reword(pairs ...string) change {
	return edit(manifestName, func(text []byte) []byte { return []byte(strings.NewReplacer(pairs...).Replace(string(text))) })
}

func remove(name string) change {
	return func(t *testing.T, dir string) { ensure.NoError(t, os.Remove(filepath.Join(dir, name))) }
}

func copyIn(from, name string) change {
	return func(t *testing.T, dir string) {
		text, err := os.ReadFile(from)
		ensure.NoError(t, err)
		ensure.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
}

func copyOfFixture(t *testing.T, changes ...change) string {
	dir := t.TempDir()
	ensure.NoError(t, os.CopyFS(dir, os.DirFS(fixture)))
	for _, c := range changes {
		c(t, dir)
	}
	return dir
}

// wantChecked expects a number of keys, or a refusal in one line.
func wantChecked(t *testing.T, path string, wantKeys int64, refusal string) {
	t.Helper()
	s, err := findFiles(path)
	if err == nil {
		err = s.check(t.Context(), progress.New(io.Discard))
	}
	if refusal != "" {
		if err == nil || !strings.Contains(err.Error(), refusal) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("want a line with %q, got %v", refusal, err)
		}
		return
	}
	ensure.NoError(t, err)
	var keys int64
	for _, p := range s.parts {
		keys += p.content.keys
	}
	if keys != wantKeys {
		t.Fatalf("found %d keys, want %d", keys, wantKeys)
	}
}

func TestBackupsAreChecked(t *testing.T) {
	link := func(t *testing.T, dir string) {
		remove(lastFile)(t, dir)
		ensure.NoError(t, os.Symlink(filepath.Join(copyOfFixture(t), lastFile), filepath.Join(dir, lastFile)))
	}
	for name, c := range map[string]struct {
		change  change
		keys    int64
		refusal string
	}{
		"as written": {change: reword(), keys: 4},
		"CRLF and BOM": {change: edit(manifestName, func(b []byte) []byte {
			return append([]byte("\ufeff"), bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n"))...)
		}), keys: 4},
		"capitals":         {change: reword("b6e6f", "B6E6F"), keys: 4},
		"a file more":      {change: copyIn(peerFiles+"valkey-9.1/lists.rdb", "more.rdb"), keys: 4},
		"keys not owned":   {change: reword("8191", "0", "8192", "1", "2,\n      \"bytes\": 179", "0,\n      \"bytes\": 179"), keys: 2},
		"slots miscounted": {change: reword("8191", "0", "8192", "1"), refusal: "the file has 0"},
		"slots twice":      {change: reword("8192", "8000"), refusal: "slots 8000-8191 belong to two files"},
		"slots missing":    {change: reword("8192", "9000"), refusal: "no file has slots 8192-8999"},
		"no such slot":     {change: reword("16383", "81919"), refusal: "not a range of slots"},
		"newer":            {change: reword(`"version": 1`, `"version": 3`, `"keys": 2`, `"keys": {}`), refusal: "use a newer one"},
		"foreign":          {change: reword(manifestFormat, "other"), refusal: "not the manifest of a Shoal backup"},
		"parent":           {change: reword(lastFile, "../"+lastFile), refusal: "not the name of a file beside it"},
		"absolute":         {change: reword(lastFile, "/"+lastFile), refusal: "not the name of a file beside it"},
		"link":             {change: link, refusal: "is a link"},
		"manifest cut":     {change: edit(manifestName, func(b []byte) []byte { return b[:200] }), refusal: "manifest.json is damaged"},
		"no manifest":      {change: remove(manifestName), refusal: "interrupted"},
		"missing":          {change: remove(lastFile), refusal: lastFile + " is missing"},
		"cut":              {change: edit(lastFile, func(b []byte) []byte { return b[:100] }), refusal: "100 bytes of 171"},
		"no own checksum":  {change: edit(lastFile, func(b []byte) []byte { return append(b[:len(b)-8], make([]byte, 8)...) }), refusal: "checksum is not the one that was recorded"},
	} {
		t.Run(name, func(t *testing.T) { wantChecked(t, copyOfFixture(t, c.change), c.keys, c.refusal) })
	}
}

func TestThePartialSampleOpens(t *testing.T) {
	const dir = "testdata/version-2"
	wantChecked(t, dir, 1, "")
	s, err := findFiles(dir)
	if ensure.NoError(t, err); spellSlots(s.missing) != "10923-16383" || !bytes.HasPrefix(s.shared.Users, []byte("user default on")) {
		t.Fatalf("it lacks %v, and has the users %q (%v)", s.missing, s.shared.Users, s.usersFault)
	}
}

func TestEveryDamagedByteAndEveryCutIsRefused(t *testing.T) {
	whole, err := os.ReadFile(filepath.Join(fixture, firstFile))
	ensure.NoError(t, err)
	dir, alone := copyOfFixture(t), filepath.Join(t.TempDir(), "dump.rdb")
	for i := range whole {
		damaged := bytes.Clone(whole)
		damaged[i] ^= 0x10
		ensure.NoError(t, os.WriteFile(filepath.Join(dir, firstFile), damaged, 0o600))
		wantChecked(t, dir, 0, firstFile+" is damaged")
		ensure.NoError(t, os.WriteFile(alone, whole[:i], 0o600))
		wantChecked(t, alone, 0, "cut short")
	}
}

func TestPlainFilesAreChecked(t *testing.T) {
	first, last := filepath.Join(fixture, firstFile), filepath.Join(fixture, lastFile)
	peer := func(name string) []change { return []change{copyIn(peerFiles+name+".rdb", "dump.rdb")} }
	for name, c := range map[string]struct {
		changes []change
		keys    int64
		refusal string
	}{
		"two shards":      {changes: []change{copyIn(first, "a.rdb"), copyIn(last, "B.RDB"), copyIn(last, "temp-1.rdb"), copyIn(last, "nodes.json")}, keys: 4},
		"a replica's too": {changes: []change{copyIn(first, "a.rdb"), copyIn(first, "b.rdb")}, refusal: "is in both"},
		"nothing":         {refusal: "holds no backup"},
		"base of a log":   {changes: []change{copyIn(first, "appendonly.aof.1.base.rdb")}, refusal: "append-only file"},
		"commands follow": {changes: []change{copyIn(first, "a.rdb"), edit("a.rdb", func(b []byte) []byte { return append(b, "*1\r\n"...) })}, refusal: "4 bytes follow"},
		"not RDB":         {changes: []change{copyIn(filepath.Join(fixture, manifestName), "a.rdb")}, refusal: "not an RDB file"},
		"an unknown type": {changes: peer("redis-8.8/refused-array"), refusal: "array type is not supported"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, change := range c.changes {
				change(t, dir)
			}
			wantChecked(t, dir, c.keys, c.refusal)
		})
	}
}

func TestDestinationLosesNothingOfTheUsers(t *testing.T) {
	dir := copyOfFixture(t)
	ensure.NoError(t, checkDestination(dir, true))
	for refusal, change := range map[string]change{
		`holds "dump.rdb"`: copyIn(filepath.Join(fixture, firstFile), "dump.rdb"),
		"not the manifest": edit(manifestName, func([]byte) []byte { return []byte(`{"name": "a web app"}`) }),
	} {
		if err := checkDestination(copyOfFixture(t, change), true); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("want %q, got %v", refusal, err)
		}
	}
}
