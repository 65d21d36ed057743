package disk

// The calls that a caller of Watch may need to tell apart.
const (
	OpWrite   = "write"
	OpSync    = "fsync"
	OpReserve = "reserve room in"
)

// Watch returns a file system whose changes m times. urgency says how urgent a
// call on an open file is. The rest, which change directories, count as Bulk.
func (m *Monitor) Watch(fsys FS, urgency func(op, path string) Urgency) FS {
	return &watchedFS{fsys, m, urgency}
}

type watchedFS struct {
	FS
	m       *Monitor
	urgency func(op, path string) Urgency
}

func (w *watchedFS) open(path string, open func(string) (File, error)) (File, error) {
	defer w.m.End(w.m.Begin(Bulk, "open", path))
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	return &watchedFile{f, w, path}, nil
}

func (w *watchedFS) Create(path string) (File, error) { return w.open(path, w.FS.Create) }
func (w *watchedFS) Append(path string) (File, error) { return w.open(path, w.FS.Append) }

func (w *watchedFS) Rename(from, to string) error {
	defer w.m.End(w.m.Begin(Bulk, "rename", from))
	return w.FS.Rename(from, to)
}

func (w *watchedFS) Remove(path string) error {
	defer w.m.End(w.m.Begin(Bulk, "remove", path))
	return w.FS.Remove(path)
}

func (w *watchedFS) Mkdir(path string) error {
	defer w.m.End(w.m.Begin(Bulk, "mkdir", path))
	return w.FS.Mkdir(path)
}

func (w *watchedFS) SyncDir(dir string) error {
	defer w.m.End(w.m.Begin(Bulk, OpSync, dir))
	return w.FS.SyncDir(dir)
}

type watchedFile struct {
	File
	fs   *watchedFS
	path string
}

func (f *watchedFile) begin(op string) Call {
	return f.fs.m.Begin(f.fs.urgency(op, f.path), op, f.path)
}

func (f *watchedFile) Write(p []byte) (int, error) {
	defer f.fs.m.End(f.begin(OpWrite))
	return f.File.Write(p)
}

func (f *watchedFile) Sync() error {
	defer f.fs.m.End(f.begin(OpSync))
	return f.File.Sync()
}

func (f *watchedFile) Reserve(offset, length int64) error {
	defer f.fs.m.End(f.begin(OpReserve))
	return f.File.Reserve(offset, length)
}

func (f *watchedFile) Close() error {
	defer f.fs.m.End(f.begin("close"))
	return f.File.Close()
}
