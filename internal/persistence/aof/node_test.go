package aof

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shoal/internal/base/database"
	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testDir  = "appendonlydir"
	testName = "appendonly.aof"
)

// node stands for a server. Its data is the list of all that was ever pushed,
// so that a lost, repeated or misplaced write shows.
type node struct {
	*File
	mu     sync.Mutex
	pushed []string
	// db is the database that the commands being loaded have selected.
	db database.ID
}

type base struct {
	Pushed []string
	Mark   replog.Mark
	DB     database.ID
}

func (b base) Close() {}

func (b base) Write(_ context.Context, w io.Writer, mark replog.Mark, db database.ID) error {
	b.Mark, b.DB = mark, db
	if _, err := io.WriteString(w, "REDIS"); err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(b)
}

func newNode(fsys disk.FS, boot string, policy config.FsyncPolicy) *node {
	n := &node{}
	n.File = New(Options{
		FS: fsys, Monitor: disk.NewMonitor(func() time.Duration { return time.Second }), Dir: testDir, Name: testName, Boot: boot,
		Log: replog.NewLog(), Gate: &replog.Gate{}, Control: admission.New(), Logger: slog.New(slog.DiscardHandler),
		Cut: func(_ context.Context, atCut func()) (Snapshot, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			atCut()
			return base{Pushed: slices.Clip(n.pushed)}, nil
		},
		Barrier: func() { n.data() },
	}, policy)
	return n
}

func (n *node) load(truncated bool) (bool, error) {
	return n.Load(context.Background(), LoadOptions{
		Truncated: truncated, Progress: &disk.Progress{},
		Snapshot: func(r *bufio.Reader) (replog.Mark, database.ID, error) {
			var b base
			line, err := r.ReadBytes('\n')
			if err == nil {
				err = json.Unmarshal(line[len("REDIS"):], &b)
			}
			n.pushed = b.Pushed
			return b.Mark, b.DB, err
		},
		Apply: n.apply,
	})
}

func (n *node) apply(commands []byte) (done int, err error) {
	for parser := (resp.Parser{MaxBulk: math.MaxInt32}); done < len(commands); {
		args, length, _ := parser.Parse(commands[done:], nil)
		switch name := strings.ToUpper(string(args[0])); {
		case name == "PUSH" && len(args) == 2:
			n.pushed = append(n.pushed, in(n.db, string(args[1])))
		case name == "SELECT":
			n.db, _ = database.Selected(args)
		case name != "MULTI" && name != "EXEC":
			return done, fmt.Errorf("unknown command %q", name)
		}
		done += length
	}
	return done, nil
}

// in is how the data shows an element that was pushed in a database.
func in(db database.ID, element string) string {
	if db == 0 {
		return element
	}
	return element + "@" + db.String()
}

// start loads what is there and appends to it, until the test ends.
func start(t *testing.T, fsys disk.FS, boot string, policy config.FsyncPolicy) *node {
	t.Helper()
	n := newNode(fsys, boot, policy)
	t.Cleanup(n.kill)
	_, err := n.load(true)
	if ensure.NoError(t, err); !n.Status().Appending {
		ensure.NoError(t, n.Rewrite(t.Context()))
	}
	return n
}

func (n *node) kill() {
	if a := n.current.Swap(nil); a != nil {
		a.close()
	}
}

func push(element string) string {
	return fmt.Sprintf("*2\r\n$4\r\nPUSH\r\n$%d\r\n%s\r\n", len(element), element)
}

const multi, exec = "*1\r\n$5\r\nMULTI\r\n", "*1\r\n$4\r\nEXEC\r\n"

// push writes the next number, and returns it once a reply could leave.
func (n *node) push() (int, error) {
	n.mu.Lock()
	if refusal := n.Control.State().WriteRefusal(); refusal != "" {
		n.mu.Unlock()
		return 0, fmt.Errorf("%s", refusal)
	}
	count := len(n.pushed) + 1
	n.pushed = append(n.pushed, fmt.Sprint(count))
	ticket := replog.Ticket{Era: n.Gate.Era()}
	if n.Log.Active() {
		ticket.After = n.Log.Append([]byte(push(fmt.Sprint(count))))
	}
	n.mu.Unlock()
	n.Log.Flush()
	return count, n.Gate.Wait(context.Background(), ticket)
}

func (n *node) mustPush(t *testing.T, times int) {
	t.Helper()
	for range times {
		_, err := n.push()
		ensure.NoError(t, err)
	}
}

func (n *node) data() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.pushed)
}

// count returns how many numbers the node holds, which must be 1, 2, 3 and so on.
func (n *node) count(t *testing.T) int {
	t.Helper()
	data := n.data()
	for i, element := range data {
		if element != fmt.Sprint(i+1) {
			t.Fatalf("write %d is %q", i+1, element)
		}
	}
	return len(data)
}
