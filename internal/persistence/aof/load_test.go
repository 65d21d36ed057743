package aof

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/disk/crashfs"
)

type files map[string]string

const (
	manifestName = testName + ".manifest"
	first        = testName + ".1.incr.aof"
	second       = testName + ".2.incr.aof"
	listsFirst   = "file " + first + " seq 1 type i\n"
	listsBoth    = listsFirst + "file " + second + " seq 2 type i\n"
)

func (f files) create(t *testing.T) *crashfs.FS {
	fsys := crashfs.New()
	ensure.NoError(t, fsys.Mkdir(testDir))
	for name, content := range f {
		ensure.NoError(t, disk.WriteFile(fsys, filepath.Join(testDir, name), []byte(content)))
	}
	return fsys
}

func contents(t *testing.T, fsys disk.FS) files {
	names, err := fsys.List(testDir)
	ensure.NoError(t, err)
	all := files{}
	for _, name := range names {
		content, err := disk.ReadFile(fsys, filepath.Join(testDir, name))
		ensure.NoError(t, err)
		all[name] = string(content)
	}
	return all
}

func TestTornTailKeepsEveryWholeRecord(t *testing.T) {
	whole := push("1") + "#TS:1700000000\r\n" + push("2")
	last := multi + push("3") + "#TS:1700000001\r\n" + push("4") + exec
	for cut := range len(last) {
		for _, zeros := range []int{0, 5000} {
			torn := files{manifestName: listsBoth, first: whole + last[:cut] + strings.Repeat("\x00", zeros), second: ""}
			if _, err := newNode(torn.create(t), "", config.FsyncNo).loadOnce(false); (err == nil) != (cut+zeros == 0) {
				t.Fatalf("cut at %d with aof-load-truncated no: %v", cut, err)
			}
			fsys := torn.create(t)
			n := start(t, fsys, "", config.FsyncNo)
			n.mustPush(t, 1)
			ensure.NoError(t, n.Close())
			if got := start(t, fsys, "", config.FsyncNo).count(t); got != 3 {
				t.Fatalf("cut at %d, %d zeros: %d writes", cut, zeros, got)
			}
		}
	}
}

func (n *node) loadOnce(truncated bool) (bool, error) {
	defer n.kill()
	return n.load(truncated)
}

func TestDamageIsRefusedAndLeftAlone(t *testing.T) {
	one, at := push("1"), fmt.Sprintf("%s: at offset %d:", first, len(push("1")))
	for _, c := range []struct {
		name  string
		files files
		want  string
	}{
		{"garbage", files{manifestName: listsFirst, first: one + "garbage\r\n" + one}, at},
		{"zeros in the middle", files{manifestName: listsFirst, first: one + "\x00\x00\x00" + one}, at},
		{"short length", files{manifestName: listsFirst, first: one + strings.Replace(one, "$4", "$3", 1) + one}, at},
		{"long length", files{manifestName: listsFirst, first: one + strings.Replace(one, "$4", "$400000000", 1) + one}, at},
		{"long count", files{manifestName: listsFirst, first: one + strings.Replace(one, "*2", "*2000000000", 1) + one}, at},
		{"unknown command", files{manifestName: listsFirst, first: one + strings.Replace(one, "PUSH", "PULL", 1)}, at + ` unknown command "PULL"`},
		{"bad annotation", files{manifestName: listsFirst, first: one + markPrefix + "x\r\n"}, at},
		{"gap between files", files{manifestName: listsBoth, first: one + one[:9], second: one}, at},
		{"missing file", files{manifestName: listsBoth, first: one}, second},
		{"missing manifest", files{first: one}, "restore the manifest"},
		{"empty manifest", files{manifestName: "\n"}, "lists no file"},
		{"path in the manifest", files{manifestName: "\nfile ../x seq 1 type i\n"}, "line 2"},
		{"two bases", files{manifestName: "file a seq 1 type b\nfile b seq 2 type b\n"}, "line 2"},
		{"descending", files{manifestName: "file a seq 2 type i\nfile b seq 1 type i\n"}, "line 2"},
	} {
		fsys := c.files.create(t)
		if _, err := newNode(fsys, "", config.FsyncNo).loadOnce(true); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
		if !maps.Equal(contents(t, fsys), c.files) {
			t.Errorf("%s: the files changed", c.name)
		}
	}
}

func TestLayoutsOfRedis(t *testing.T) {
	snapshot := `REDIS{"Pushed":["1"]}` + "\n"
	for name, f := range map[string]files{
		"edited manifest": {
			manifestName: "\uFEFF# note\r\n\r\nfile b seq 2 type i startoffset 9\r\nfile gone seq 1 type h\r\nFILE \"a a\" SEQ 1 TYPE B",
			"a a":        snapshot, "b": push("2"),
		},
		"base of commands":        {manifestName: "file a seq 1 type b\n", "a": push("1") + push("2")},
		"base with a preamble":    {manifestName: "file a seq 1 type b\n", "a": snapshot + push("2")},
		"single file of Redis 6":  {"../" + testName: snapshot + push("2")},
		"torn single file":        {"../" + testName: push("1") + push("2") + "*2\r\n"},
		"records longer than one": {manifestName: listsFirst, first: multi + push("1") + strings.Repeat("#\r\n", readSize) + push("2") + exec},
	} {
		t.Run(name, func(t *testing.T) {
			fsys := f.create(t)
			n := start(t, fsys, "", config.FsyncNo)
			n.mustPush(t, 1)
			if got := start(t, fsys.Killed(), "", config.FsyncNo).count(t); got != 3 {
				t.Errorf("%d writes", got)
			}
		})
	}
}

func TestShortenedAfterACleanStopIsANewLineage(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncAlways)
	n.mustPush(t, 2)
	ensure.NoError(t, n.Close())
	f := contents(t, fsys)
	f[first], _, _ = strings.Cut(f[first], push("2"))
	if again := start(t, f.create(t), "boot", config.FsyncAlways); again.count(t) != 1 || again.Lineage() == n.Lineage() {
		t.Error("the loss went unnoticed")
	}
}

func TestWritesOfAnotherProgramEndTheHistory(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncNo)
	n.mustPush(t, 1)
	id := n.Log.History().Current.ID
	ensure.NoError(t, n.Close())
	appended, extended := contents(t, fsys), contents(t, fsys)
	appended[first] += push("2")
	extended[second], extended[manifestName] = push("2"), extended[manifestName]+strings.TrimPrefix(listsBoth, listsFirst)
	for _, f := range []files{appended, extended} {
		if again := start(t, f.create(t), "boot", config.FsyncNo); again.count(t) != 2 || again.Log.History().Current.ID == id {
			t.Errorf("%q still goes by the old id", again.data())
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add("file \"a \\x00'b\" seq 1 type b\n" + listsBoth)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseManifest(text)
		if err != nil {
			return
		}
		if again, err := parseManifest(string(m.bytes())); err != nil || !slices.Equal(again, m) {
			t.Fatalf("%q came back as %v, %v", m.bytes(), again, err)
		}
	})
}

// FuzzLoad checks that whatever loads once loads the same again.
func FuzzLoad(f *testing.F) {
	f.Add(markPrefix + "id 7\r\n" + push("1") + multi + push("2") + exec + "*2\r\n$4\x00")
	f.Fuzz(func(t *testing.T, content string) {
		fsys := files{manifestName: listsFirst, first: content}.create(t)
		n, again := newNode(fsys, "", config.FsyncNo), newNode(fsys, "", config.FsyncNo)
		if _, err := n.loadOnce(true); err != nil {
			return
		}
		if _, err := again.loadOnce(false); err != nil || !slices.Equal(n.data(), again.data()) {
			t.Fatalf("first %q, then %q, %v", n.data(), again.data(), err)
		}
	})
}
