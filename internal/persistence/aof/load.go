package aof

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"shoal/internal/base/database"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

var errTorn = errors.New("the last record is not whole; aof-load-truncated yes drops it")

// LoadOptions says how to load.
type LoadOptions struct {
	// Snapshot loads an RDB file, and reads no further than its end. It returns
	// what Snapshot.Write was given.
	Snapshot func(*bufio.Reader) (replog.Mark, database.ID, error)
	Apply    Apply
	// Truncated allows dropping a last record that is not whole.
	Truncated bool
	Progress  *disk.Progress
}

// loader reads the files of one load.
type loader struct {
	LoadOptions
	replay
	fs disk.FS
	// torn is set if the last file with any bytes ends in what is not a record.
	torn *tear
}

type tear struct {
	path       string
	keep, size int64
	// padded says that the file ends in zeros, which only a crash of the
	// machine leaves.
	padded bool
}

// Load reads the append-only file and gives the log its place in the
// replication history. It reports whether there was such a file. On an error in
// the files it has changed none of them.
//
// Afterwards the File is appending, unless there was no manifest. Then Rewrite
// starts it.
func (f *File) Load(ctx context.Context, o LoadOptions) (found bool, err error) {
	m, err := f.dir.readManifest()
	if err != nil {
		return false, disk.Damage(f.Dir, err)
	}
	l := &loader{LoadOptions: o, replay: replay{apply: o.Apply}, fs: f.FS}
	if m == nil {
		return f.loadSingle(ctx, l)
	}
	sums, err := l.load(ctx, f.dir.paths(m))
	if errors.Is(err, errTorn) {
		return true, err
	}
	if err != nil {
		return true, disk.Damage(f.Dir, err)
	}
	foreign, err := f.lineage.inherit(l.mark, l.torn != nil && l.torn.padded)
	if err != nil {
		return true, err
	}
	if l.torn != nil {
		f.logTear(l.torn)
		if err := l.torn.cut(f.FS); err != nil {
			return true, err
		}
	}
	if l.mark.ID != "" && !foreign {
		if l.previous.ID != "" && l.previous.Offset == l.mark.Offset {
			f.Log.Adopt(l.previous)
			f.Log.Branch(l.mark.ID)
		} else {
			f.Log.Adopt(l.mark)
		}
	}
	f.Log.Select(l.logDB)
	return true, f.resume(m, sums, l.fileDB)
}

// Replay reads the files again, as Load does, and changes none of them. The
// caller keeps writes and rewrites out meanwhile.
func (f *File) Replay(ctx context.Context, o LoadOptions) error {
	l := &loader{LoadOptions: o, replay: replay{apply: o.Apply}, fs: f.FS}
	_, err := l.load(ctx, f.dir.paths(f.manifest))
	return err
}

func (d directory) paths(m manifest) []string {
	paths := make([]string, len(m))
	for i, p := range m {
		paths[i] = d.path(p.name)
	}
	return paths
}

// loadSingle reads the one file that Redis kept before 7.0, and leaves it there.
func (f *File) loadSingle(ctx context.Context, l *loader) (found bool, err error) {
	_, err = l.load(ctx, []string{filepath.Join(filepath.Dir(f.Dir), f.Name)})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil && l.torn != nil {
		f.logTear(l.torn)
	}
	return true, err
}

func (f *File) logTear(t *tear) {
	f.Logger.Warn("dropped the end of the append-only file, which is not a whole record",
		"file", t.path, "offset", t.keep, "bytes", t.size-t.keep, "zeros", t.padded)
}

func (t *tear) cut(fsys disk.FS) error {
	file, err := fsys.Append(t.path)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(t.keep), file.Sync(), file.Close())
}

// load returns the checksum of each file, as far as it is sound.
func (l *loader) load(ctx context.Context, paths []string) (sums []checksum, err error) {
	var files []disk.Source
	for _, path := range paths {
		file, err := l.fs.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		files = append(files, file)
		l.Progress.Total.Add(file.Size())
	}
	for i, file := range files {
		// A rewrite lists its increment before the older one is complete, but
		// writes to it only once the older one has been synced.
		if l.torn != nil && file.Size() > 0 {
			return nil, fmt.Errorf("%s: %w", l.torn.path, errorAt(l.torn.keep, errors.New("the file is cut short, and is not the last")))
		}
		err := l.loadFile(ctx, paths[i], file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", paths[i], err)
		}
		sums = append(sums, l.sum)
	}
	if l.torn != nil && !l.Truncated {
		return nil, fmt.Errorf("%s: %w", l.torn.path, errorAt(l.torn.keep, errTorn))
	}
	return sums, nil
}

func (l *loader) loadFile(ctx context.Context, path string, file disk.Source) error {
	start, err := l.loadPreamble(ctx, file)
	if err != nil {
		return err
	}
	end, err := endOfData(file, start)
	if err != nil {
		return err
	}
	keep, err := l.run(l.Progress.Reader(ctx, file, start, end), start, end-start)
	if keep < file.Size() {
		l.torn = &tear{path: path, keep: keep, size: file.Size(), padded: end < file.Size()}
	}
	if err != nil {
		return err
	}
	return checkTail(file, l.checked, end)
}

// loadPreamble loads the snapshot that opens a file, if one does, and returns
// its length.
func (l *loader) loadPreamble(ctx context.Context, file disk.Source) (length int64, err error) {
	var magic [5]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if s := string(magic[:]); s != "REDIS" && s != "VALKE" {
		return 0, nil
	}
	before := l.Progress.Done.Load()
	in := bufio.NewReaderSize(l.Progress.Reader(ctx, file, 0, file.Size()), int(min(file.Size(), readSize)))
	l.mark, l.logDB, err = l.Snapshot(in)
	return l.Progress.Done.Add(-int64(in.Buffered())) - before, err
}

// endOfData returns the offset of the zeros that end a file, or its size.
func endOfData(file disk.Source, start int64) (int64, error) {
	buf, end := make([]byte, 4096), file.Size()
	for end > start {
		block := buf[:min(int64(len(buf)), end-start)]
		if _, err := file.ReadAt(block, end-int64(len(block))); err != nil {
			return 0, err
		}
		data := len(bytes.TrimRight(block, "\x00"))
		if end -= int64(len(block) - data); data > 0 {
			break
		}
	}
	return end, nil
}
