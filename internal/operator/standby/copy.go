package standby

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/replay"
	"shoal/internal/persistence/rdb"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/storage"
)

const copyBuffer = 256 << 10

// localError is a failure that copying again would only repeat.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }

// copyOrFail returns what Copy.Done is to be told. A failure that would come again also ends the stream.
func (s *stream) copyOrFail(ctx context.Context, c *feed.Copy, at position, untouched bool) error {
	s.Report.Say("Copying %d keys of %d slots from %s.", c.Keys, c.Slots.Len(), c.Node)
	err := s.checkSource(ctx, c, at)
	if err == nil {
		err = s.copy(ctx, c, untouched)
	}
	switch {
	case err == nil, ctx.Err() != nil:
	case errors.As(err, new(localError)), errors.Is(err, rdb.ErrUnsupported), !s.writer.MayPass(err):
		s.fail(err)
	default:
		s.Report.Say("The copy from %s failed, and will begin again: %v.", c.Node, err)
		_ = pulse.Sleep(ctx, reopenPause) // The caller sees the end.
	}
	return err
}

// checkSource refuses a Copy from a shard that may have lost writes since the standby was last whole, if no cursor would tell.
func (s *stream) checkSource(ctx context.Context, c *feed.Copy, at position) error {
	if !at.Afresh || at.Reached == 0 {
		return nil
	}
	source, err := readTopology(ctx, s.Source, c.Node)
	if err != nil {
		return err
	}
	for _, loss := range source.Losses {
		if loss.At >= at.Reached && strings.HasPrefix(string(loss.Shard), c.Shard) {
			return localError{sourceLoss(c.Slots, fmt.Sprintf("%s was promoted at %s, when %s", c.Node, spellTime(loss.At), loss.Reason))}
		}
	}
	return nil
}

// copy overwrites the standby's keys with those of a Copy, and only then deletes the others
// of its slots. So readers miss no key that the source still has.
func (s *stream) copy(ctx context.Context, c *feed.Copy, untouched bool) (err error) {
	var names *difference
	if !untouched {
		if names, err = newDifference(); err != nil {
			return localError{err}
		}
		defer names.close()
	}
	loader, err := s.writer.Loader(ctx)
	if err != nil {
		return err
	}
	defer loader.Close()
	summary, err := rdb.Scan(ctx, bufio.NewReaderSize(c.Body, copyBuffer), func(r storage.Record) error {
		if r.DB == 0 && string(r.Key) == topology.StandbyKey {
			return nil
		}
		if err := s.writer.Admit(ctx, r.DB); err != nil {
			return localError{err}
		}
		if names != nil {
			names.keep(r.DB, r.Key)
		}
		return loader.Put(r)
	})
	// Even after a failure, so that no key arrives after those of the next copy.
	if err = errors.Join(loader.Flush(), err); err == nil {
		err = loader.PutCatalog(summary.Catalog, true)
	}
	if err == nil && names != nil {
		err = s.deleteOthers(ctx, c.Slots, names)
	}
	if err == nil {
		err = s.deleteLibraries(ctx, c.Node, summary.Catalog)
	}
	return err
}

func (s *stream) deleteOthers(ctx context.Context, set topology.SlotSet, names *difference) error {
	if err := s.writer.Sweep(ctx, replay.Scope{Slots: set}, func(db database.ID, keys []string) error {
		for _, key := range keys {
			names.offer(db, []byte(key))
		}
		return nil
	}); err != nil {
		return err
	}
	var b replay.Batch
	for key, err := range names.others() {
		if err != nil {
			return localError{err}
		}
		if b.Add(key.DB, replay.Command("UNLINK", key.Name)); b.Full() {
			if err := s.writer.Commit(ctx, &b, ""); err != nil {
				return err
			}
		}
	}
	return s.writer.Commit(ctx, &b, "")
}

// deleteLibraries deletes those that neither a copy from a node, nor any master of its cluster, has.
func (s *stream) deleteLibraries(ctx context.Context, node string, copied catalog.Contents) error {
	names, err := s.ownLibraries(ctx, s.writer.Layout(), node, copied.Libraries)
	if err != nil {
		return err
	}
	var b replay.Batch
	for _, name := range names {
		b.Add(0, replay.Command("FUNCTION", "DELETE", name))
	}
	return s.writer.Commit(ctx, &b, "")
}

// ownLibraries names those of the standby that the cluster of a node lacks. It is known to have some.
func (r *follower) ownLibraries(ctx context.Context, standby *slotmap.Map, node string, known []*catalog.Library) ([]string, error) {
	names, err := librariesOf(ctx, r.Dialer, standby)
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(known, func(l *catalog.Library) bool { return l.Name == name })
	})
	if err != nil || len(names) == 0 {
		return nil, err
	}
	layout, err := slotmap.Ask(ctx, r.Source, node)
	if err != nil {
		return nil, err
	}
	theirs, err := librariesOf(ctx, r.Source, layout)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(theirs, name) }), err
}

// librariesOf returns those of the masters that answer. Each is expected to have all.
func librariesOf(ctx context.Context, dialer *remote.Dialer, layout *slotmap.Map) (names []string, _ error) {
	for _, master := range layout.Masters() {
		brief, cancel := context.WithTimeout(ctx, askTimeout)
		libraries, err := dialer.Client(master).FunctionList(brief, redis.FunctionListQuery{}).Result()
		if cancel(); isRefusal(err) {
			return nil, fmt.Errorf("cannot list the function libraries: %w", remote.Explain(master, err))
		}
		for _, library := range libraries {
			names = append(names, library.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), ctx.Err()
}
