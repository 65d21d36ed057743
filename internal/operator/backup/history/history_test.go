package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/operator/feed"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/disk/crashfs"
	"shoal/internal/topology"
)

const folder = "."

func at(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

func change(second int) *feed.Change {
	return &feed.Change{Time: at(second), Commands: []feed.Command{
		{DB: 3, Args: [][]byte{[]byte("SET"), {}, []byte("\x00\r\n\xff" + strconv.Itoa(second))}, Keys: [][]byte{{}}},
		{Kind: feed.FlushDB, Args: [][]byte{[]byte("FLUSHDB")}, Slots: topology.AllSlots()},
	}}
}

func describe(c *feed.Change) (text string) {
	for _, command := range c.Commands {
		text += fmt.Sprintf("%d %d %d %q %q %v;", c.Time.UnixMicro(), command.Kind, command.DB, command.Args, command.Keys, command.Slots)
	}
	return text
}

func resume(t *testing.T, fsys disk.FS) *Writer {
	t.Helper()
	w, err := Open(fsys, folder).Append()
	ensure.NoError(t, err)
	w.segmentBytes = 200
	return w
}

func begin(t *testing.T) (*crashfs.FS, *Writer) {
	fsys := crashfs.New()
	ensure.NoError(t, Init(fsys, folder, "c1"))
	return fsys, resume(t, fsys)
}

// step commits the change of one second, and that second as a moment.
func step(w *Writer, second int) error {
	w.Change(change(second))
	w.Whole(at(0), at(second))
	return w.Commit(feed.Cursor{}, nil)
}

// lastMoment fails the test unless each moment comes after exactly the changes up to it.
func lastMoment(t *testing.T, fsys disk.FS) (last int, err error) {
	t.Helper()
	changes := 0
	err = Open(fsys, folder).Read(t.Context(), Visitor{
		Change: func(c *feed.Change) error {
			if changes++; describe(c) != describe(change(changes)) {
				t.Fatalf("change %d is %s", changes, describe(c))
			}
			return nil
		},
		Whole: func(s Span) bool {
			if last = int(s.To.Sub(at(0)).Seconds()); last != changes {
				t.Fatalf("moment %d follows %d changes", last, changes)
			}
			return false
		},
	})
	return last, err
}

func TestAPowerCutAtAnyStepLosesNoCommitAndRepeatsNone(t *testing.T) {
	fsys, w := begin(t)
	random, committed := rand.New(rand.NewPCG(1, 2)), 0
	type cut struct {
		fsys      *crashfs.FS
		committed int
	}
	var cuts []cut
	fsys.Before(func(string, string) error {
		cuts = append(cuts, cut{fsys.PowerCut(random), committed}, cut{fsys.Killed(), committed})
		return nil
	})
	for second := 1; second <= 6; second++ {
		ensure.NoError(t, step(w, second))
		committed = second
	}
	if w.End.Segment < 3 {
		t.Fatalf("only %d segments were written", w.End.Segment)
	}
	for _, c := range cuts {
		last, err := lastMoment(t, c.fsys)
		if ensure.NoError(t, err); last < c.committed {
			t.Fatalf("moment %d was committed, and %d is left", c.committed, last)
		}
		w := resume(t, c.fsys)
		ensure.NoError(t, step(w, last+1))
		ensure.NoError(t, step(w, last+2))
		if after, err := lastMoment(t, c.fsys); err != nil || after != last+2 {
			t.Fatalf("after going on from %d: %d, %v", last, after, err)
		}
	}
}

func TestAFullDiskKeepsWhatWasCommitted(t *testing.T) {
	fsys, w := begin(t)
	ensure.NoError(t, step(w, 1))
	fsys.SetFull(true)
	if err := step(w, 2); err == nil || !w.Spans.Last().Equal(at(1)) {
		t.Fatalf("got %v, and moments up to %v", err, w.Spans.Last())
	}
	fsys.SetFull(false)
	ensure.NoError(t, step(resume(t, fsys), 2))
	if last, err := lastMoment(t, fsys); err != nil || last != 2 {
		t.Fatalf("got %d, %v", last, err)
	}
}

func TestEveryDamagedByteCutAndLostFileIsFound(t *testing.T) {
	fsys, w := begin(t)
	for second := 1; second <= 4; second++ {
		ensure.NoError(t, step(w, second))
	}
	names, err := fsys.List(folder)
	ensure.NoError(t, err)
	for _, name := range names {
		whole, err := disk.ReadFile(fsys, name)
		ensure.NoError(t, err)
		found := func(what string) {
			last, err := lastMoment(t, fsys)
			if err == nil || name == headName && last != 3 {
				t.Fatalf("%s of %s: moments up to %d, and %v", what, name, last, err)
			}
		}
		for i := range whole {
			damaged := bytes.Clone(whole)
			damaged[i] ^= 0x10
			ensure.NoError(t, disk.WriteFile(fsys, name, damaged))
			found(fmt.Sprint("byte ", i))
			ensure.NoError(t, disk.WriteFile(fsys, name, whole[:i]))
			found(fmt.Sprint("a cut at ", i))
		}
		ensure.NoError(t, fsys.Remove(name))
		found("the loss")
		ensure.NoError(t, disk.WriteFile(fsys, name, whole))
	}
}

func TestALaterVersionIsNotTakenForDamage(t *testing.T) {
	fsys, _ := begin(t)
	ensure.NoError(t, disk.WriteFile(fsys, headName, []byte(formatName+"2\n")))
	if _, err := lastMoment(t, fsys); !errors.Is(err, ErrNewer) {
		t.Fatal(err)
	}
}

func TestQuietTimeTakesNoRoomAndEndsAtAGap(t *testing.T) {
	fsys, w := begin(t)
	ensure.NoError(t, step(w, 1))
	before := w.End
	for second := 2; second <= 100; second++ {
		w.Whole(at(0), at(second))
		ensure.NoError(t, w.Commit(feed.Cursor{}, nil))
	}
	if w.End != before {
		t.Fatalf("the chain has grown from %v to %v", before, w.End)
	}
	w = resume(t, fsys)
	name, err := w.WriteSnapshot(func(io.Writer) error { return nil })
	ensure.NoError(t, err)
	w.Snapshot(Snapshot{File: name})
	w.Whole(at(200), at(201))
	ensure.NoError(t, w.Commit(feed.Cursor{}, nil))
	var got []string
	ensure.NoError(t, Open(fsys, folder).Read(t.Context(), Visitor{
		Snapshot: func(Snapshot) error { got = append(got, "snapshot"); return nil },
		Whole: func(s Span) bool {
			got = append(got, fmt.Sprint(s.From.Sub(at(0)), "-", s.To.Sub(at(0))))
			return false
		},
	}))
	if want := []string{"0s-1m40s", "snapshot", "3m20s-3m21s"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestRenamingTellsKeysFromEqualValues(t *testing.T) {
	fsys, w := begin(t)
	w.Change(&feed.Change{Time: at(1), Commands: []feed.Command{{Args: bytes.Split([]byte("MSET,,,a,a,a,"), []byte(","))}}})
	ensure.NoError(t, w.Commit(feed.Cursor{}, nil))
	var got []byte
	ensure.NoError(t, Open(fsys, folder).Read(t.Context(), Visitor{Change: func(c *feed.Change) error {
		got = bytes.Join(AppendRenamed(nil, &c.Commands[0], func(key []byte) []byte { return fmt.Appendf(nil, "<%s>", key) }), []byte(","))
		return nil
	}}))
	if want := "MSET,<>,,<a>,a,<a>,"; string(got) != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestGapsAndTheFutureDoNotCountAsKept(t *testing.T) {
	spans := Spans{{at(0), at(100)}, {at(1000), at(1010)}, {at(5000), at(9000)}}
	for seconds, want := range map[int]time.Time{5: at(1000), 25: at(80), 106: {}} {
		if got := spans.Back(time.Duration(seconds)*time.Second, at(1005)); !got.Equal(want) {
			t.Errorf("%d s back is %v, want %v", seconds, got, want)
		}
	}
}

func TestAPinnedChainIsNotRemoved(t *testing.T) {
	dir := t.TempDir()
	c, err := Add(dir, "c1")
	ensure.NoError(t, err)
	release := c.Pin()
	if removed, err := c.Remove(); removed || err != nil {
		t.Fatalf("got %v, %v", removed, err)
	}
	release()
	removed, err := c.Remove()
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); !removed || err != nil || len(left) > 0 {
		t.Fatalf("got %v, %v, and %q is left", removed, err, left)
	}
}
