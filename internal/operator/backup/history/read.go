package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"

	"shoal/internal/operator/feed"
	"shoal/internal/wire/compact"
)

// Visitor is shown a chain's records in order. Any of its functions may be nil.
type Visitor struct {
	// Change gets a change that lasts only for the call, without its Shard and Partial.
	Change   func(*feed.Change) error
	Snapshot func(Snapshot) error
	Shared   func(Shared)
	// Whole says that what came so far gives the data of each moment in a span, if the
	// changes with a later time are left out. If it returns true, the reading ends.
	Whole func(Span) (enough bool)
}

var errEnough = errors.New("enough has been read")

type reader struct {
	Visitor
	decoder *zstd.Decoder
	block   []byte
	change  feed.Change
}

// Read shows v the chain's records as far as they are sound, and returns the fault
// that ended them, or v's error. Without a head, that is the head's fault at least.
func (c *Chain) Read(ctx context.Context, v Visitor) error {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer decoder.Close()
	if err := c.read(ctx, &reader{Visitor: v, decoder: decoder}); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

func (c *Chain) read(ctx context.Context, r *reader) error {
	if errors.Is(c.Fault, ErrNewer) {
		return c.Fault
	}
	var sum uint32
	for segment := 1; c.Fault != nil || segment <= c.End.Segment; segment++ {
		path, size := segmentPath(c.Path, segment), int64(-1)
		if segment == c.End.Segment {
			size = c.End.Offset
		}
		err := readRecords(c.fsys, path, size, &sum, func(k kind, body []byte) error {
			if err := r.record(k, body); errors.Is(err, compact.ErrMalformed) {
				return fmt.Errorf("%s is damaged: %w", path, err)
			} else if err != nil {
				return err
			}
			return ctx.Err()
		})
		if c.Fault != nil && errors.Is(err, missingError(path)) {
			return c.Fault
		} else if err != nil {
			return err
		}
	}
	if sum != c.End.Sum {
		return fmt.Errorf("the files in %s do not belong to its head", c.Path)
	}
	// While nothing changes, only the head says how far the last span goes.
	if len(c.Spans) > 0 {
		return r.whole(c.Spans[len(c.Spans)-1])
	}
	return nil
}

func (r *reader) whole(span Span) error {
	if r.Whole != nil && r.Whole(span) {
		return errEnough
	}
	return nil
}

func (r *reader) record(k kind, body []byte) error {
	switch k {
	case kindChanges:
		return r.changes(body)
	case kindSpan:
		in := &compact.Reader{Rest: body}
		if span := (Span{readTime(in), readTime(in)}); in.End() == nil {
			return r.whole(span)
		}
	case kindSnapshot:
		var s Snapshot
		if json.Unmarshal(body, &s) != nil || !snapshotName.MatchString(s.File) {
			break
		}
		if r.Snapshot == nil {
			return nil
		}
		return r.Snapshot(s)
	case kindShared:
		var s Shared
		if json.Unmarshal(body, &s) != nil {
			break
		}
		if r.Shared != nil {
			r.Shared(s)
		}
		return nil
	case kindHead:
	}
	return compact.ErrMalformed
}

func (r *reader) changes(body []byte) (err error) {
	if r.Change == nil {
		return nil
	}
	if r.block, err = r.decoder.DecodeAll(body, r.block[:0]); err != nil {
		return fmt.Errorf("%w (%w)", compact.ErrMalformed, err)
	}
	for in := (&compact.Reader{Rest: r.block}); len(in.Rest) > 0; {
		if err := readChange(in, &r.change); err != nil {
			return err
		}
		if err := r.Change(&r.change); err != nil {
			return err
		}
	}
	return nil
}
