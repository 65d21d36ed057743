// Package progress tells the operator how long work is going: with a bar on a
// terminal, and with plain lines anywhere else. It imports nothing of Shoal.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// lineInterval is the least time between two plain lines about one task.
const lineInterval = time.Second

// Bytes is the unit that a bar shows as kB, MB and so on.
const Bytes = "bytes"

// Reporter writes messages and progress. It is safe for concurrent use, and
// shows one task at a time.
type Reporter struct {
	mu       sync.Mutex
	out      io.Writer
	terminal bool
	bar      *progressbar.ProgressBar
}

// New returns a Reporter that writes to out.
func New(out io.Writer) *Reporter {
	file, isFile := out.(*os.File)
	return &Reporter{out: out, terminal: isFile && term.IsTerminal(int(file.Fd()))}
}

// Say writes one line.
func (r *Reporter) Say(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bar != nil {
		_ = r.bar.Clear() // here and below: the work goes on without its display
	}
	fmt.Fprintf(r.out, format+"\n", args...)
}

// Task is work of a known size. It is also a Writer that counts bytes.
type Task struct {
	reporter    *Reporter
	title, unit string
	done, total int64
	lastLine    time.Time
}

// Start begins a task of total units, such as "slots", "keys" or Bytes. A total
// of -1 is unknown. The caller ends it with End.
func (r *Reporter) Start(title string, total int64, unit string) *Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.terminal && total != 0 {
		r.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(r.out), progressbar.OptionSetDescription(title),
			progressbar.OptionShowCount(), progressbar.OptionShowBytes(unit == Bytes),
			progressbar.OptionSetWidth(24), progressbar.OptionThrottle(50*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionClearOnFinish())
	}
	return &Task{reporter: r, title: title, unit: unit, total: total, lastLine: time.Now()}
}

// Add counts n more units as done.
func (t *Task) Add(n int64) {
	r := t.reporter
	r.mu.Lock()
	defer r.mu.Unlock()
	t.done += n
	if r.bar != nil {
		_ = r.bar.Set64(t.done)
	} else if time.Since(t.lastLine) >= lineInterval && t.done != t.total {
		t.line()
	}
}

// End replaces the bar with a line that says how far the task got.
func (t *Task) End() {
	r := t.reporter
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bar != nil {
		_ = r.bar.Clear()
		r.bar = nil
	}
	t.line()
}

func (t *Task) line() {
	t.lastLine = time.Now()
	if t.total < 0 {
		fmt.Fprintf(t.reporter.out, "%s: %d %s\n", t.title, t.done, t.unit)
		return
	}
	fmt.Fprintf(t.reporter.out, "%s: %d of %d %s\n", t.title, t.done, t.total, t.unit)
}
