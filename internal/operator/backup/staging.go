package backup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/value"
	"shoal/internal/operator/backup/history"
	"shoal/internal/operator/exclusive"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/load"
	"shoal/internal/operator/progress"
	"shoal/internal/operator/replay"
	"shoal/internal/persistence/rdb"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/slots"
	"shoal/storage"
)

// A staged key's name is stagedPrefix, its slot's tag, "}" and the true name.
const (
	stagingPrefix = "shoal:restore:"
	stagedPrefix  = stagingPrefix + "{"
	// asidePrefix takes its place for a moment while two databases are swapped.
	asidePrefix = stagingPrefix + "aside:{"
	receiptKey  = stagingPrefix + "receipt"
)

const (
	// fetchKeys and fetchBytes bound what is read back at once. A value is never split.
	fetchKeys, fetchBytes = 1000, 4 << 20
	// cleanupPatience bounds the deleting of staged keys after a failure.
	cleanupPatience = 10 * time.Second
)

// staging runs a plan's changes in the target, on copies of the keys under other names
// and with their expiry held. So clients see no state but the last, a change never
// meets a key of theirs, and the tool needs no memory for the data.
type staging struct {
	*plan
	writer   *replay.Writer
	loader   *load.Loader
	payloads rdb.PayloadReader
	// live has the slots whose last snapshot the changes have passed.
	live    topology.SlotSet
	catalog mergedCatalog
	// args is a buffer.
	args [][]byte
}

func stagedName(key []byte) []byte {
	return slices.Concat([]byte(stagedPrefix), []byte(replay.Tag(slots.Of(key))), []byte("}"), key)
}

func trueName(staged string) []byte {
	_, name, _ := strings.Cut(staged, "}")
	return []byte(name)
}

// stage gives put every key that the plan needs as it was at the plan's moment, and
// returns the scripts and functions. It leaves no staged key, unless the target fails.
func (s *source) stage(ctx context.Context, r Restore, address string, loader *load.Loader, put func(storage.Record) error) (contents catalog.Contents, err error) {
	open := func(ctx context.Context) (*replay.Writer, error) {
		return replay.Open(ctx, r.Dialer, address, replay.Options{Name: exclusive.Restore.ClientName(), Receipt: receiptKey, KeepHeld: s.held})
	}
	st := &staging{plan: s.plan, loader: loader}
	if st.writer, err = open(ctx); err != nil {
		return contents, err
	}
	err = st.run(ctx, r.Report, s, put)
	st.writer.Close()
	_ = st.payloads.Close() // it only unmaps memory
	if err == nil {
		return st.catalog.Shared(), nil
	}
	loader.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupPatience)
	defer cancel()
	if writer, failure := open(ctx); failure == nil {
		_ = unstageAll(ctx, writer) // The next restore of a moment does it too.
		writer.Close()
	}
	return contents, err
}

func clearStaged(ctx context.Context, w *replay.Writer) error {
	return w.Clear(ctx, replay.Scope{Slots: topology.AllSlots(), Match: stagingPrefix + "*"})
}

func unstageAll(ctx context.Context, w *replay.Writer) error {
	if err := clearStaged(ctx, w); err != nil {
		return err
	}
	return w.Finish(ctx)
}

func (st *staging) run(ctx context.Context, report *progress.Reporter, s *source, put func(storage.Record) error) error {
	if err := clearStaged(ctx, st.writer); err != nil {
		return err
	}
	err := s.readParts(ctx, report, func(r storage.Record) error {
		switch {
		case !st.needs(r.Key):
			return nil
		case !st.touches(r):
			return put(r)
		case s.held:
			replay.Unhold(&r)
		}
		if err := replay.Hold(&r); err != nil {
			return err
		}
		r.Key = stagedName(r.Key)
		return st.loader.Put(r)
	})
	if err := cmp.Or(err, st.loader.Flush()); err != nil {
		return err
	}
	if err := st.play(ctx, report); err != nil {
		return err
	}
	task := report.Start("Putting in place", -1, "keys")
	defer task.End()
	if err := st.writer.Sweep(ctx, replay.Scope{Slots: topology.AllSlots(), Match: stagedPrefix + "*"}, func(db database.ID, keys []string) error {
		for some := range slices.Chunk(keys, fetchKeys) {
			if err := st.unstage(ctx, db, some, put); err != nil {
				return err
			}
			task.Add(int64(len(some)))
		}
		return st.writer.Flush(ctx)
	}); err != nil {
		return err
	}
	return st.writer.Finish(ctx)
}

func (st *staging) play(ctx context.Context, report *progress.Reporter) error {
	task := report.Start("Replaying", st.changes, "changes")
	defer task.End()
	if err := st.walk(ctx, history.Visitor{
		Change: func(change *feed.Change) error {
			for i := range change.Commands {
				if err := st.apply(ctx, &change.Commands[i]); err != nil {
					return err
				}
			}
			task.Add(1)
			return nil
		},
		Snapshot: func(s history.Snapshot) error {
			var contents catalog.Contents // A snapshot that later ones replace in full is not read.
			if i := slices.IndexFunc(st.parts, func(p *part) bool { return filepath.Base(p.path) == s.File }); i >= 0 {
				st.live = st.live.Union(st.parts[i].wanted)
				contents = st.parts[i].content.catalog
			}
			st.catalog.addSnapshot(s.Slots, contents)
			return nil
		},
	}); err != nil {
		return err
	}
	return st.writer.Flush(ctx)
}

func (st *staging) apply(ctx context.Context, c *feed.Command) error {
	scope := replay.Scope{Match: stagedPrefix + "*"}
	if c.Kind != feed.OnKeys {
		scope.Slots = c.Slots.Intersect(st.live)
	}
	switch c.Kind {
	case feed.OnKeys:
		if !slices.ContainsFunc(c.Keys, func(key []byte) bool { return st.needs(key) && st.live.Has(slots.Of(key)) }) {
			return nil
		}
		st.args = history.AppendRenamed(st.args[:0], c, stagedName)
		return st.writer.Apply(ctx, c.DB, st.args)
	case feed.FlushDB:
		scope.DB = &c.DB
	case feed.FlushAll:
	case feed.SwapDB:
		return st.swap(ctx, scope.Slots, c.Args)
	case feed.OnCatalog:
		return st.catalog.amend(c.Args)
	}
	if err := st.writer.Flush(ctx); err != nil {
		return err
	}
	return st.writer.Clear(ctx, scope)
}

// swap does SWAPDB to the staged keys alone. Those of the first database wait aside in
// the second while that one's move out.
func (st *staging) swap(ctx context.Context, set topology.SlotSet, args [][]byte) error {
	first, ok := database.Parse(args[len(args)-1])
	second, alsoOK := database.Parse(args[max(0, len(args)-2)])
	if !ok || !alsoOK {
		return fmt.Errorf("the backup has %.40q, which names no two databases", bytes.Join(args, []byte(" ")))
	}
	if first == second {
		return nil
	}
	for _, pass := range []struct {
		from, to         database.ID
		prefix, renaming string
	}{{first, second, stagedPrefix, asidePrefix}, {second, first, stagedPrefix, stagedPrefix}, {second, second, asidePrefix, stagedPrefix}} {
		if err := st.writer.Flush(ctx); err != nil {
			return err
		}
		if err := st.writer.Sweep(ctx, replay.Scope{Slots: set, DB: &pass.from, Match: pass.prefix + "*"}, func(_ database.ID, keys []string) (err error) {
			for _, key := range keys {
				name := pass.renaming + key[len(pass.prefix):]
				if name != key {
					err = st.writer.Apply(ctx, pass.from, replay.Command("RENAME", key, name))
				}
				if err == nil && pass.to != pass.from {
					err = st.writer.Apply(ctx, pass.from, replay.Command("MOVE", name, pass.to.String()))
				}
				if err != nil {
					return err
				}
			}
			return st.writer.Flush(ctx)
		}); err != nil {
			return err
		}
	}
	return nil
}

// unstage gives put the chosen ones of some staged keys, and deletes them all.
func (st *staging) unstage(ctx context.Context, db database.ID, keys []string, put func(storage.Record) error) error {
	chosen := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !st.choice.matches(trueName(key)) })
	sizes, err := st.ask(ctx, db, chosen, "MEMORY", "USAGE")
	for start, size, i := 0, int64(0), 0; err == nil && i < len(chosen); i++ {
		if size += sizes[i].Int(); size >= fetchBytes || i == len(chosen)-1 {
			err = st.fetch(ctx, db, chosen[start:i+1], put)
			start, size = i+1, 0
		}
	}
	for _, key := range keys {
		if err == nil {
			err = st.writer.Apply(ctx, db, replay.Command("UNLINK", key))
		}
	}
	return err
}

// ask runs a command on each key.
func (st *staging) ask(ctx context.Context, db database.ID, keys []string, command ...string) ([]remote.Reply, error) {
	commands := make([][][]byte, len(keys))
	for i, key := range keys {
		commands[i] = append(replay.Command(command...), []byte(key))
	}
	return st.writer.Ask(ctx, db, commands...)
}

func (st *staging) fetch(ctx context.Context, db database.ID, keys []string, put func(storage.Record) error) error {
	payloads, err := st.ask(ctx, db, keys, "DUMP")
	if err != nil {
		return err
	}
	times, err := st.ask(ctx, db, keys, "PEXPIRETIME")
	if err != nil {
		return err
	}
	for i, key := range keys {
		if payloads[i].IsNil() || times[i].Int() == -2 {
			return fmt.Errorf("the key %.100q has vanished from the cluster: something else deletes or evicts keys there", key)
		}
		if err := st.payloads.Visit([]byte(payloads[i].Text()), func(v value.Value) error {
			v.ExpireAt = max(0, times[i].Int())
			r := storage.Record{DB: db, Key: trueName(key), Value: v}
			replay.Unhold(&r)
			return put(r)
		}); err != nil {
			return err
		}
	}
	return nil
}
