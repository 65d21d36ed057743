package backup

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/operator/backup/history"
	"shoal/internal/operator/backup/moment"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/progress"
	"shoal/internal/topology"
)

const (
	// maxFlushes is how many of the latest are listed, and maxFlushParts how many
	// shards' parts of them are kept in mind.
	maxFlushes, maxFlushParts = 50, 10_000
	// flushSpread is the longest that a client is taken to need from one master to the next.
	flushSpread = 5 * time.Second
	// maxSpans is how many of the latest a message names.
	maxSpans = 10
)

// An inventory is what a reading of chains has found.
type inventory struct {
	// spans are the moments that can be restored.
	spans   history.Spans
	flushes []flush
	// faults has the first of each chain.
	faults []error
}

// A flush deletes or swaps whole databases.
type flush struct {
	time  time.Time
	what  string
	slots topology.SlotSet
}

// before returns the last moment that the flush had not happened.
func (f flush) before() time.Time { return f.time.Add(-time.Microsecond) }

func flushOf(at time.Time, c *feed.Command) (f flush, is bool) {
	f = flush{time: at, slots: c.Slots}
	switch c.Kind {
	case feed.FlushAll:
		f.what = "FLUSHALL"
	case feed.FlushDB:
		f.what = fmt.Sprintf("FLUSHDB of database %d", c.DB)
	case feed.SwapDB:
		f.what = fmt.Sprintf("SWAPDB %s", bytes.Join(c.Args[1:], []byte(" ")))
	case feed.OnKeys, feed.OnCatalog:
	}
	return f, f.what != ""
}

// claimedBy returns the moments that the chains have if their files are sound.
func claimedBy(chains []*history.Chain) (spans history.Spans) {
	for _, c := range chains {
		spans = spans.With(c.Spans...)
	}
	return spans
}

// examine reads every byte of some chains.
func examine(ctx context.Context, chains ...*history.Chain) (found inventory) {
	for _, c := range chains {
		release := c.Pin()
		err := c.Read(ctx, history.Visitor{
			Change: func(change *feed.Change) error {
				for i := range change.Commands {
					if f, is := flushOf(change.Time, &change.Commands[i]); is {
						found.flushes = append(found.flushes[max(0, len(found.flushes)-maxFlushParts):], f)
					}
				}
				return nil
			},
			Snapshot: func(s history.Snapshot) error {
				_, err := partOf(c, s).check(ctx, unmetered, ignore)
				return err
			},
			Whole: func(span history.Span) bool {
				found.spans = found.spans.With(span)
				return false
			},
		})
		// A chain that has been deleted meanwhile was only too old.
		if release(); err != nil && !c.Modified().IsZero() {
			found.faults = append(found.faults, err)
		}
	}
	return found
}

// joinFlushes joins the parts that shards have in one flush, and those that two chains both have.
func joinFlushes(parts []flush) (flushes []flush) {
	slices.SortStableFunc(parts, func(a, b flush) int { return a.time.Compare(b.time) })
	var last time.Time
	for _, p := range parts {
		if n := len(flushes) - 1; n >= 0 && flushes[n].what == p.what &&
			(p.time.Equal(last) || p.time.Sub(last) < flushSpread && len(flushes[n].slots.Intersect(p.slots)) == 0) {
			flushes[n].slots = flushes[n].slots.Union(p.slots)
		} else {
			flushes = append(flushes, p)
		}
		last = p.time
	}
	return flushes
}

func (found inventory) show(report *progress.Reporter) {
	for _, fault := range found.faults {
		report.Say("Warning: %v.", fault)
	}
	if len(found.spans) == 0 {
		return
	}
	report.Say("These moments can be restored:")
	for _, span := range found.spans {
		report.Say("  %s", spellSpan(span))
	}
	flushes := slices.DeleteFunc(joinFlushes(found.flushes), func(f flush) bool { return !found.spans.Has(f.before()) })
	switch n := len(flushes); {
	case n == 0:
		report.Say("There is no flush in them.")
	case n > maxFlushes:
		report.Say("The last %d flushes in them, each with the moment just before it:", maxFlushes)
	default:
		report.Say("The flushes in them, each with the moment just before it:")
	}
	for _, f := range flushes[max(0, len(flushes)-maxFlushes):] {
		if len(topology.AllSlots().Minus(f.slots)) > 0 {
			f.what += " in slots " + spellSlots(f.slots)
		}
		report.Say("  --until %s  %s", moment.Format(f.before()), f.what)
	}
}

func spellSpan(s history.Span) string {
	return fmt.Sprintf("from %s to %s", moment.Format(s.From), moment.Format(s.To))
}

// spellSpans completes "the backup has".
func spellSpans(spans history.Spans) string {
	if len(spans) == 0 {
		return "no moment that can be restored"
	}
	var texts []string
	for _, span := range spans[max(0, len(spans)-maxSpans):] {
		texts = append(texts, spellSpan(span))
	}
	if len(spans) > maxSpans {
		texts = append(texts, "earlier ones that restore --dry-run lists")
	}
	return "the moments " + strings.Join(texts, ", and ")
}
