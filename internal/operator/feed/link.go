package feed

import (
	"context"
	"fmt"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/replication/logmark"
	"shoal/internal/wire/feedwire"
)

const (
	// readSize bounds the bytes of one batch of records, but for a record that is larger.
	readSize = 128 << 10
	// queuedBatches bounds what a link reads ahead.
	queuedBatches = 4
	// maxRecord is what a replica takes too.
	maxRecord int64 = 4 << 30
)

// link reads one shard's log from whichever node is its master, until the shard is gone.
type link struct {
	*source
	shard   string
	batches chan []record
	// knownBy is the first survey that must know of the shard.
	knownBy  uint64
	newAfter logmark.Time
	// read is the end of the last whole record. It is behind given only while the log is
	// read again for its attempts, and the database is then unknown.
	read, given position
	trouble     string
}

func (l *link) run(ctx context.Context) {
	for ctx.Err() == nil {
		s := l.surveyor.latest.Load()
		if address := s.master(l.shard); address != "" {
			err := l.follow(ctx, address)
			if isFinal(err) {
				l.fail(err)
				return
			}
			if ctx.Err() == nil && l.trouble == "" {
				l.trouble = err.Error()
				l.say("The link to shard %s is down (%v). Trying again.", l.shard, err)
			}
		} else if s.complete && s.number >= l.knownBy {
			l.send(ctx, []record{{gone: s}})
			return
		}
		l.surveyor.hurry()
		_ = pulse.Sleep(ctx, retryPause) // The loop sees the end.
	}
}

func (l *link) send(ctx context.Context, batch []record) {
	select {
	case l.batches <- batch:
		l.news.Send()
	case <-ctx.Done():
	}
}

// follow reads over one connection, and returns what ended it.
func (l *link) follow(ctx context.Context, address string) error {
	request := feedwire.Follow{Reader: l.asking(l.shard), Log: l.given.log, Offset: l.given.offset, Rewind: l.given.offset - l.read.offset, NewAfter: l.newAfter}
	c, start, err := dial[feedwire.Start](ctx, l.Dialer, address, "FOLLOW", request, l.isMaster(l.shard, address))
	if err != nil {
		return err
	}
	defer c.close()
	resumes := start.Time == 0 && l.given.log != ""
	if !isID(start.Log) || start.Offset < 0 || start.DB >= database.Max || resumes && start.Offset != l.read.offset {
		return fmt.Errorf("the start of the log of %s: %w", address, ErrMalformed)
	}
	if l.given.log = start.Log; !resumes {
		l.given.offset, l.given.db = start.Offset, start.DB
		l.read = l.given
	}
	if l.trouble != "" {
		l.trouble = ""
		l.say("Reading shard %s from %s.", l.shard, address)
	}
	l.send(ctx, []record{{end: l.given, start: &start}})
	if err = l.stream(ctx, c); isFinal(err) {
		return fmt.Errorf("the log of %s at offset %d: %w", address, l.read.offset, err)
	}
	return fmt.Errorf("%s: %w", address, err)
}

func (l *link) stream(ctx context.Context, c *connection) error {
	d, offset := newDecoder(l.read.db), l.read.offset
	// Records keep the bytes, so unparsed only ever moves on.
	var unparsed []byte
	for expected := 0; ; {
		if cap(unparsed)-len(unparsed) < readSize/8 {
			unparsed = slices.Grow(slices.Clip(unparsed), max(readSize, d.parser.Lacking(unparsed), len(unparsed)/2))
			d.words, d.slab = nil, nil // or they would keep the old bytes
		}
		n, err := c.In.Read(unparsed[len(unparsed):min(cap(unparsed), len(unparsed)+readSize)])
		if err != nil {
			return err
		}
		unparsed = unparsed[:len(unparsed)+n]
		batch := make([]record, 0, expected)
		for len(unparsed) > 0 {
			if n, err = d.next(unparsed); err != nil {
				return err
			} else if n == 0 {
				break
			}
			if unparsed, offset = unparsed[n:], offset+int64(n); !d.inTransaction {
				batch = append(batch, l.finish(d, offset))
			}
		}
		if expected = len(batch); expected > 0 {
			l.send(ctx, batch)
		}
		if offset+int64(len(unparsed))-l.read.offset > maxRecord {
			return fmt.Errorf("a command or transaction is over %d GiB: %w", maxRecord>>30, ErrMalformed)
		}
	}
}

// finish takes the decoder's record, which ends at an offset.
func (l *link) finish(d *decoder, offset int64) record {
	r := d.finish()
	if offset == l.given.offset {
		d.db = l.given.db
	}
	r.begin, r.end = l.read.offset, position{l.given.log, offset, d.db}
	if l.read = r.end; offset > l.given.offset {
		l.given = r.end
	}
	return r
}
