// Package changes prints the change feed as lines of JSON, for applications in any language.
package changes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/glob"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/lag"
	"shoal/internal/operator/progress"
	"shoal/internal/operator/replay"
	"shoal/internal/wire/remote"
)

// progressPeriod is the longest time without a line, so that a reader's cursor stays within the backlog.
const progressPeriod = 10 * time.Second

// Printer runs "shoal cluster changes".
type Printer struct {
	Dialer *remote.Dialer
	Out    io.Writer
	// Report must not write to Out.
	Report *progress.Reporter
	From   feed.Cursor
	// Copy begins with every key, unless From is set.
	Copy bool
	// Match is a glob pattern for keys, or "" for all.
	Match string
}

// run is one call of Run.
type run struct {
	Printer
	reader  *feed.Reader
	lag     *lag.Reporter
	out     *output
	copying sync.WaitGroup
	// reached is the time of the last Progress, and printed when a cursor last was.
	reached, printed time.Time
}

// Run prints until ctx ends, and then a last cursor. That is no error.
func (p Printer) Run(ctx context.Context, address string) error {
	reader, err := feed.Open(ctx, feed.Options{Dialer: p.Dialer, Address: address, From: p.From, SkipCopy: !p.Copy, Name: "changes", Say: p.Report.Say})
	if err != nil {
		return err
	}
	r := &run{Printer: p, reader: reader, out: newOutput(p.Out)}
	host, _ := os.Hostname() // It is only shown.
	r.lag = lag.Start(ctx, p.Dialer, address, lag.Changes, fmt.Sprintf("%s:%d", host, os.Getpid()), reader.Nodes()...)
	defer r.lag.Leave()
	for err == nil && ctx.Err() == nil {
		err = r.step(ctx)
	}
	reader.Close()
	if r.copying.Wait(); errors.Is(err, context.Canceled) {
		err = nil
	}
	r.out.write(r.withCursor(line{Type: "progress", Time: r.reached}))
	if failed := r.out.flush(); failed != nil {
		return fmt.Errorf("cannot print the changes: %w; go on from the cursor of the last whole line", failed)
	}
	return err
}

func (r *run) step(ctx context.Context) error {
	event, err := r.reader.Poll()
	if event == nil && err == nil {
		if err = r.out.flush(); err == nil {
			event, err = r.reader.Next(ctx)
		}
	}
	switch e := event.(type) {
	case *feed.Change:
		r.printChange(e)
	case *feed.Gap:
		r.Report.Say("Changes are missing, since %s. Copying %d slots again.", e.Reason, e.Slots.Len())
		r.out.write(r.withCursor(line{Type: "gap", Slots: pairs(e.Slots), Reason: e.Reason}))
	case *feed.Copy:
		r.out.write(line{Type: "copy", Time: e.Time, Slots: pairs(e.Slots)})
		r.copying.Go(func() { e.Done(r.printKeys(ctx, e)) })
	case *feed.Copied:
		r.out.write(r.withCursor(line{Type: "copied", Time: e.Copy.Time, Slots: pairs(e.Copy.Slots)}))
	case *feed.Progress:
		first := r.reached.IsZero()
		if r.reached = e.Time; first || time.Since(r.printed) >= progressPeriod {
			r.out.write(r.withCursor(line{Type: "progress", Time: e.Time}))
		}
		if err = r.out.flush(); e.Whole { // also if events never let up
			r.lag.Reached(e.Time)
		}
	}
	return err
}

func (r *run) withCursor(l line) line {
	l.Cursor, r.printed = r.reader.Cursor().String(), time.Now()
	return l
}

// matches leaves out the keys in which an import or a standby keeps its place.
func (r *run) matches(key []byte) bool {
	return (r.Match == "" || glob.Match(r.Match, key)) && !replay.IsOwn(string(key))
}

func (r *run) printChange(change *feed.Change) {
	var lines []line
	for _, c := range change.Commands {
		if r.Match == "" && c.Kind == feed.OnCatalog || len(c.Slots) > 0 || slices.ContainsFunc(c.Keys, r.matches) {
			lines = append(lines, line{
				Type: "change", Time: change.Time, DB: &c.DB, Keys: wordsOf(c.Keys), Command: wordsOf(c.Args),
				Slots: pairs(c.Slots), More: true, Partial: change.Partial,
			})
		}
	}
	if last := len(lines) - 1; last >= 0 {
		lines[last].More = false
		lines[last] = r.withCursor(lines[last])
		r.out.write(lines...)
	}
}
