package aof

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/disk/crashfs"
	"shoal/internal/replication/replog"
)

// checked returns the files of a killed node with three acknowledged writes: a
// command, a transaction, and one whose length a changed digit stretches over the
// checksum after it.
func checked(t *testing.T) files {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncNo)
	for _, record := range []string{push("1"), multi + push("2") + exec, push("0123456789ab")} {
		n.Log.Append([]byte(record))
		n.Log.Flush()
	}
	ensure.NoError(t, n.Sync())
	return contents(t, fsys.Killed())
}

func TestEveryChangedByteIsRefused(t *testing.T) {
	sound := checked(t)
	for _, torn := range []string{"", push("4")[:9]} {
		for at := range len(sound[first]) {
			for _, c := range []byte{0, '\n', '*', '#', '9', sound[first][at] ^ 1} {
				content := []byte(sound[first] + torn)
				// Zeros at the end are what a power cut leaves. They change the lineage.
				if content[at] == c || c == 0 && at == len(content)-1 {
					continue
				}
				content[at] = c
				damaged := maps.Clone(sound)
				damaged[first] = string(content)
				_, err := newNode(damaged.create(t), "boot", config.FsyncNo).loadOnce(true)
				if _, ok := errors.AsType[*disk.DamageError](err); !ok {
					t.Fatalf("%q at %d of %q: %v", c, at, content, err)
				}
				var offset int
				_, named, _ := strings.Cut(err.Error(), first)
				if _, scanErr := fmt.Sscanf(named, ": at offset %d", &offset); scanErr != nil || offset > at && !strings.Contains(named, "expected") {
					t.Fatalf("%q at %d of %q: %v", c, at, content, err)
				}
			}
		}
	}
}

func TestChecksumSwallowedByALengthIsFound(t *testing.T) {
	f := checked(t)
	line := f[first][strings.LastIndex(f[first], checksumPrefix):]
	f[first] = strings.Replace(f[first], "$12\r\n", fmt.Sprintf("$%d\r\n", 12+len(line)), 1)
	if _, err := newNode(f.create(t), "boot", config.FsyncNo).loadOnce(true); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}

// A kill or another program's repair may cut the file anywhere, and any program may
// then append to it.
func TestChecksumsGoOnAfterAnyCut(t *testing.T) {
	sound := checked(t)
	for cut := range len(sound[first]) + 1 {
		f := maps.Clone(sound)
		f[first] = f[first][:cut]
		fsys := f.create(t)
		n := start(t, fsys, "boot", config.FsyncNo)
		n.kill()
		f = contents(t, fsys)
		f[first] += push(sound[first]) // a value that is full of checksums
		fsys = f.create(t)
		again := start(t, fsys, "boot", config.FsyncNo)
		again.mustPush(t, 1)
		if got, want := len(start(t, fsys.Killed(), "boot", config.FsyncNo).data()), len(n.data())+2; got != want {
			t.Fatalf("cut at %d: %d writes, want %d", cut, got, want)
		}
	}
}

func TestRecordLargerThanAWrite(t *testing.T) {
	fsys, value := crashfs.New(), strings.Repeat("v", 3*readSize)
	n := start(t, fsys, "boot", config.FsyncNo)
	n.Log.Append([]byte(push(value)))
	ensure.NoError(t, n.Close())
	if got := start(t, fsys, "boot", config.FsyncNo).data(); len(got) != 1 || got[0] != value {
		t.Errorf("%d values came back", len(got))
	}
}

func TestRewriteKeepsWhatIsNotAppliedYet(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncNo)
	n.mustPush(t, 1)
	n.Log.Enqueue(n.Log.End(), []byte(push("2")))
	n.Log.Branch(replog.NewID())
	n.Log.Enqueue(n.Log.End(), []byte(push("3")))
	for _, rewrite := range []func() error{
		func() error { return n.Rewrite(t.Context()) },
		func() error { return errors.Join(n.Stop(), n.Rewrite(t.Context())) },
	} {
		ensure.NoError(t, rewrite())
		again := start(t, fsys.Killed(), "boot", config.FsyncNo)
		if got, want := again.Log.History().Current, n.Log.History().Current; again.count(t) != 3 || got != want {
			t.Errorf("%q at %v, want %v", again.data(), got, want)
		}
	}
}

func TestARenamedLogPutsNoMarkInsideARecord(t *testing.T) {
	log, record := replog.NewLog(), push(strings.Repeat("v", writeSize))
	log.Adopt(replog.Mark{ID: replog.NewID()})
	reader := log.NewReader()
	defer reader.Close()
	log.Enqueue(0, []byte(record))
	var last replog.Mark
	file := appendLog(nil, &last, reader, 0, 10)
	log.Adopt(replog.Mark{ID: replog.NewID()})
	for reader.Lag() > 0 {
		file = appendLog(file, &last, reader, 0, log.End())
	}
	if !strings.HasSuffix(string(file), record) {
		t.Error("the record is not in one piece")
	}
	if appendLog(nil, &last, reader, log.End(), log.End()); last != log.History().Current {
		t.Errorf("the file goes on as %v", last)
	}
}
