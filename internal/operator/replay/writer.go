// Package replay applies the writes of another server's log to a cluster of any shape.
// The importer, the standby and "restore --until" share it.
//
// Each Batch is one transaction across shards (CLUSTER REPLAY), in which the nodes
// split commands by their own rules. It also replaces a key, the receipt, on the
// condition that this is as the last batch left it. So a batch takes effect once, however
// often it is sent, and the receipt can say how far the cluster has come.
package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/operator/load"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

const (
	// maxPiece is the lowest that proto-max-bulk-len can be.
	maxPiece = 1 << 20
	// A reply may take replyPatience, and a second for each leastRate bytes of the request.
	replyPatience = 10 * time.Second
	leastRate     = 4 << 20
	// mapLife is how long the Writer goes without a look for new nodes.
	mapLife = 5 * time.Second
)

// Options say who writes.
type Options struct {
	// Name, if set, is given to each connection.
	Name string
	// Receipt is the key, in database 0. Only one Writer at a time may use it.
	Receipt string
	// Marker, if it has a key, is a string in database 0 that no flush or swap removes.
	Marker struct{ Key, Value string }
	// Term is that of the standby that is written to, or 0 for any other cluster.
	Term uint64
	// KeepHeld has Apply take a time that looks held for one that is, and not refuse it.
	KeepHeld bool
	// Waiting, if set, is told of each failure that may pass, full memory too, and the Writer then never gives up.
	Waiting func(error)
}

// Writer writes to one cluster, through its failovers and moves. Apply, Flush and
// Ask are for one goroutine. Any number may call the other methods.
type Writer struct {
	options Options
	// dialer greets with the term, under which any database can be selected. plain is the caller's.
	dialer, plain *remote.Dialer
	cluster       *slotmap.Tracker
	pending       Batch

	// admitted is the highest database that the cluster is known to have.
	admitted atomic.Uint32

	// mu is held while a batch is under way.
	mu sync.Mutex
	// receipt is what that key holds: a random word, and the note.
	receipt string
	mapped  time.Time
}

// Open returns a Writer for the cluster of the node at address, and changes nothing. The caller closes it.
func Open(ctx context.Context, dialer *remote.Dialer, address string, o Options) (w *Writer, err error) {
	w = &Writer{options: o, dialer: dialer.Fork(), plain: dialer, mapped: time.Now(), pending: Batch{keepsHeld: o.KeepHeld}}
	if o.Name != "" {
		w.dialer.Greeting = append(w.dialer.Greeting, []any{"CLIENT", "SETNAME", o.Name})
	}
	if o.Term != 0 {
		w.dialer.Greeting = append(w.dialer.Greeting, []any{"CLUSTER", "STANDBY-TERM", o.Term})
	}
	w.cluster = slotmap.NewTracker(w.dialer, address)
	if err = w.cluster.Refresh(ctx); err == nil {
		err = w.Resume(ctx)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Resume takes the receipt as it is now, as after ErrOvertaken.
func (w *Writer) Resume(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.insist(ctx, func() (err error) {
		w.receipt, err = w.readReceipt(ctx)
		return err
	})
}

// Close abandons what has not been flushed.
func (w *Writer) Close() {
	w.pending.Close()
	w.dialer.Close()
}

// Note returns that of the latest batch that had one, whichever Writer sent it.
func (w *Writer) Note() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return noteOf(w.receipt)
}

func noteOf(receipt string) string {
	_, note, _ := strings.Cut(receipt, " ")
	return note
}

// Layout returns the cluster's shards, as they were a moment ago.
func (w *Writer) Layout() *slotmap.Map { return w.cluster.Map() }

// Loader returns one for whole keys, which writes as the Writer does. The caller closes it.
func (w *Writer) Loader(ctx context.Context) (loader *load.Loader, err error) {
	err = w.insist(ctx, func() error {
		loader, err = load.Open(ctx, w.dialer, w.home(nil))
		return err
	})
	return loader, err
}

// Apply adds a logged write, with its expiry times held unless they are. It takes effect by the next Flush at the latest.
func (w *Writer) Apply(ctx context.Context, db database.ID, args [][]byte) error {
	if err := w.pending.AddHeld(db, args); err != nil || !w.pending.Full() {
		return err
	}
	return w.Flush(ctx)
}

// Flush returns when the cluster has acknowledged all that Apply was given.
func (w *Writer) Flush(ctx context.Context) error { return w.Commit(ctx, &w.pending, "") }

// Commit applies a batch, whole and once, and empties it. A note that is not empty replaces the receipt's.
func (w *Writer) Commit(ctx context.Context, b *Batch, note string) error {
	if b.Empty() && note == "" {
		return nil
	}
	defer b.Reset()
	if err := w.Admit(ctx, b.highest); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.mapped) > mapLife {
		w.mapped = time.Now()
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		_ = w.cluster.Refresh(brief) // The next look asks another node.
		cancel()
	}
	// The catalog is no part of a transaction. Its changes can be repeated, so they go first.
	if err := w.amendCatalog(ctx, b.catalog); err != nil {
		return err
	}
	if w.receipt == "" { // Or a late copy of this batch could run after Finish.
		if err := w.commit(ctx, new(Batch), ""); err != nil {
			return err
		}
	}
	return w.commit(ctx, b, cmp.Or(note, noteOf(w.receipt)))
}

func (w *Writer) commit(ctx context.Context, b *Batch, note string) error {
	next := rand.Text()[:12] + " " + note
	before, after := w.bookkeeping(b, next)
	records, sent := [][]byte{before, b.records, after}, false
	arrived := func() (bool, error) {
		now, err := w.readReceipt(ctx)
		if err == nil && now != next && now != w.receipt {
			err = ErrOvertaken
		}
		return now == next, err
	}
	err := w.insist(ctx, func() error {
		if sent {
			if done, err := arrived(); done || err != nil {
				return err
			}
		}
		sent = true
		_, refusal := w.replay(ctx, w.home(b), records, "IFEQ", w.options.Receipt, w.receipt)
		if HasCode(refusal, "ERR", "DIVERGED", "CHANGED") { // An earlier copy may just have arrived.
			if done, err := arrived(); done || err != nil {
				return err
			}
		}
		return refusal
	})
	if err == nil {
		w.receipt = next
	}
	return err
}

// bookkeeping returns the records around a batch. They keep the Writer's own keys out of its flushes and swaps.
func (w *Writer) bookkeeping(b *Batch, receipt string) (before, after []byte) {
	o := w.options
	after = database.AppendSelect(nil, 0)
	if b.flushes {
		before = resp.AppendCommand(before, "DEL", o.Receipt)
		if o.Marker.Key != "" {
			before, after = resp.AppendCommand(before, "DEL", o.Marker.Key), resp.AppendCommand(after, "SET", o.Marker.Key, o.Marker.Value)
		}
	}
	if o.Term != 0 { // A standby keeps a key that is past its time, and hides it.
		return before, resp.AppendCommand(after, "SET", o.Receipt, receipt, "PXAT", "1")
	}
	return before, resp.AppendCommand(after, "SET", o.Receipt, receipt)
}

// Finish flushes, and deletes the receipt and the marker.
func (w *Writer) Finish(ctx context.Context) error {
	if err := w.Flush(ctx); err != nil {
		return err
	}
	records := resp.AppendCommand(nil, "DEL", w.options.Receipt, cmp.Or(w.options.Marker.Key, w.options.Receipt))
	return w.insist(ctx, func() error {
		_, err := w.replay(ctx, w.home(nil), [][]byte{records}, "ALWAYS")
		return err
	})
}

// Ask flushes, and returns the replies to some reads of keys.
func (w *Writer) Ask(ctx context.Context, db database.ID, commands ...[][]byte) ([]remote.Reply, error) {
	if err := w.Flush(ctx); err != nil {
		return nil, err
	}
	return w.read(ctx, db, commands)
}

func (w *Writer) read(ctx context.Context, db database.ID, commands [][][]byte) (all []remote.Reply, err error) {
	for some := range slices.Chunk(commands, fullCommands) {
		records := database.AppendSelect(nil, db)
		for _, command := range some {
			records = resp.AppendCommand(records, command...)
		}
		var replies []remote.Reply
		if err := w.insist(ctx, func() (err error) {
			replies, err = w.replay(ctx, w.home(nil), [][]byte{records}, "ALWAYS")
			return err
		}); err != nil {
			return nil, err
		}
		if all = append(all, replies...); len(replies) != len(some) {
			return nil, fmt.Errorf("the cluster gave %d replies to %d reads", len(replies), len(some))
		}
	}
	return all, nil
}

func (w *Writer) readReceipt(ctx context.Context) (string, error) {
	replies, err := w.replay(ctx, w.home(nil), [][]byte{resp.AppendCommand(nil, "GET", w.options.Receipt)}, "ALWAYS")
	if len(replies) == 0 {
		return "", err
	}
	return replies[0].Text(), err
}

// home returns the master that is to run a batch, which may be nil. A large value does not fit between shards.
func (w *Writer) home(b *Batch) string {
	if b != nil && b.largest > maxPiece {
		return w.Layout().Master(b.largestSlot)
	}
	return w.Layout().Master(slots.Of([]byte(w.options.Receipt)))
}

func (w *Writer) replay(ctx context.Context, home string, records [][]byte, condition ...any) ([]remote.Reply, error) {
	args, size := append([]any{"CLUSTER", "REPLAY"}, condition...), 0
	for _, part := range records {
		for piece := range slices.Chunk(part, maxPiece) {
			args, size = append(args, piece), size+len(piece)
		}
	}
	reply := w.dialer.Client(home).WithTimeout(replyPatience+time.Duration(size/leastRate)*time.Second).Do(ctx, args...)
	return remote.ReplyOf(reply).List(), explain(home, reply.Err())
}

func (w *Writer) amendCatalog(ctx context.Context, commands [][]string) error {
	if len(commands) == 0 {
		return nil
	}
	return w.insist(ctx, func() error {
		loader, err := load.Open(ctx, w.dialer, w.home(nil))
		if err != nil {
			return err
		}
		defer loader.Close()
		return loader.Broadcast(commands...)
	})
}

// Admit refuses a database that some node of the cluster lacks.
func (w *Writer) Admit(ctx context.Context, db database.ID) error {
	if uint32(db) <= w.admitted.Load() {
		return nil
	}
	if err := w.plain.CheckDatabase(ctx, w.cluster.Nodes(), db); err != nil {
		return fmt.Errorf("the source uses database %d, and %w", db, err)
	}
	w.admitted.Store(uint32(db))
	return nil
}
