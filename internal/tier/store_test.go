package tier

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shoal/internal/persistence/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachWay runs a test with asynchronous I/O, where there is any, and with a thread for each read.
func eachWay(t *testing.T, test func(*testing.T, *Store)) {
	for _, way := range []string{"ring", "threads"} {
		t.Run(way, func(t *testing.T) {
			s, err := Open(t.TempDir(), disk.NewMonitor(func() time.Duration { return time.Hour }))
			check(t, err)
			if way == "threads" && s.fetches.ring != nil {
				check(t, s.fetches.ring.close())
				s.fetches.ring = nil
			}
			test(t, s)
			check(t, s.Close())
			if left, _ := filepath.Glob(filepath.Join(s.dir, "*"+suffix)); len(left) > 0 {
				t.Errorf("closing left %v", left)
			}
		})
	}
}

func add(t *testing.T, w *Writer, value []byte) Ref {
	t.Helper()
	for {
		if ref, ok := w.Append(value); ok {
			return ref
		}
		check(t, w.Flush())
	}
}

func TestValuesReadBackBeforeAndAfterTheyAreWritten(t *testing.T) {
	eachWay(t, func(t *testing.T, s *Store) {
		source := rand.NewChaCha8([32]byte{})
		w, random, values := s.NewWriter(), rand.New(source), map[Ref][]byte{}
		for i := range 600 {
			value := make([]byte, random.IntN(3*blockSize))
			if i%100 < 3 {
				value = make([]byte, []int{0, smallRead, MaxValue}[i%100])
			}
			_, _ = source.Read(value)
			ref := add(t, w, value)
			if values[ref] = value; random.IntN(10) == 0 {
				check(t, w.Flush())
			}
			if got, err := s.FetchOnce(ref).Wait(); err != nil || !bytes.Equal(got, value) {
				t.Fatalf("%v gives %d bytes, want %d: %v", ref, len(got), len(value), err)
			}
		}
		check(t, w.Flush())
		reads, before := map[Ref]*Read{}, s.Status().Reads
		for ref := range values {
			if reads[ref] = s.Fetch(ref); s.Fetch(ref) != reads[ref] {
				t.Fatal("two who ask together do not share a read")
			}
			s.Release(ref) // the read holds it
		}
		check(t, s.Collect())
		for ref, read := range reads {
			if got, err := read.Wait(); err != nil || !bytes.Equal(got, values[ref]) {
				t.Fatalf("%v gives %d bytes, want %d: %v", ref, len(got), len(values[ref]), err)
			}
		}
		check(t, w.Flush())
		check(t, s.Collect())
		if status := s.Status(); status.Reads-before != int64(len(values)) || status.Size != 0 || status.Segments != 0 {
			t.Errorf("%d values took %d reads, and left %+v", len(values), status.Reads-before, status)
		}
	})
}

func TestDamageIsAnErrorAndABadDiskUntilItsSegmentGoes(t *testing.T) {
	eachWay(t, func(t *testing.T, s *Store) {
		w, value := s.NewWriter(), bytes.Repeat([]byte("v"), 2*blockSize)
		sound, flipped, copied, cut := add(t, w, value), add(t, w, value), add(t, w, value), add(t, w, value)
		check(t, w.Flush())
		path := s.segments[sound.Segment].path
		content, err := os.ReadFile(path)
		check(t, err)
		content[flipped.end()-1]++
		copy(content[copied.Offset:], content[:sound.end()])
		check(t, os.WriteFile(path, content[:cut.Offset+100], 0o600))

		for _, ref := range []Ref{flipped, copied, cut} {
			if _, err := s.Fetch(ref).Wait(); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
				t.Errorf("%v gives %v", ref, err)
			}
		}
		check(t, w.Flush())
		if got, err := s.NewScanner().Value(sound); err != nil || !bytes.Equal(got, value) || len(s.Sparse(false)) != 1 {
			t.Errorf("the sound value cannot be moved: %v", err)
		}
		for _, ref := range []Ref{sound, flipped, copied, cut} {
			if check(t, s.Collect()); s.monitor.Condition().State != disk.Failing {
				t.Errorf("the disk is %+v", s.monitor.Condition())
			}
			s.Release(ref)
		}
		if check(t, s.Collect()); s.monitor.Condition().Bad() {
			t.Errorf("the disk is still %+v", s.monitor.Condition())
		}
	})
}

func TestAFailedWriteLosesNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, s *Store) {
		w := s.NewWriter()
		ref := add(t, w, []byte("kept"))
		path := s.segments[ref.Segment].path
		check(t, os.Mkdir(path, 0o700))
		for _, failing := range []bool{true, false} {
			if err := w.Flush(); (err != nil) != failing || (w.Fault() != nil) != failing || s.monitor.Condition().Bad() != failing {
				t.Errorf("flushing gives %v, and the disk is %+v", err, s.monitor.Condition())
			}
			if got, err := s.FetchOnce(ref).Wait(); string(got) != "kept" {
				t.Errorf("got %q, %v", got, err)
			}
			if failing {
				check(t, os.Remove(path))
			}
		}
	})
}

func TestADirectoryHasOneOwnerWhoDiscardsOnlySegments(t *testing.T) {
	dir, monitor := t.TempDir(), disk.NewMonitor(func() time.Duration { return time.Hour })
	old, other := filepath.Join(dir, "00000001"+suffix), filepath.Join(dir, "dump.rdb")
	check(t, os.WriteFile(old, nil, 0o600))
	check(t, os.WriteFile(other, nil, 0o600))
	s, err := Open(dir, monitor)
	check(t, err)
	defer s.Close()
	if _, err := os.Stat(old); err == nil {
		t.Error("an old segment is still there")
	}
	if _, err := os.Stat(other); err != nil {
		t.Error(err)
	}
	if _, err := Open(dir, monitor); err == nil {
		t.Error("it was opened twice")
	}
}
