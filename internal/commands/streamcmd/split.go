package streamcmd

import (
	"slices"
	"time"

	"shoal/internal/engine"
)

// Only a stream's owner knows when an entry will have been idle long enough. So a waiter
// with CLAIM looks so many times within its idle time, and no more often than so.
const (
	claimPolls   = 16
	minClaimPoll = 10 * time.Millisecond
)

// sendReads sends the command for each of its streams alone.
func (o *readOptions) sendReads(c *engine.Call, s *engine.Steps) (reads []*engine.Step) {
	options := slices.Clip(c.Args[1 : len(c.Args)-2*len(o.keys)])
	for i, key := range o.keys {
		step := s.Send(c.Spec.Name, append(options, key, o.ids[i])...)
		// A missing key was reported when the command came.
		step.Muted = c.Woken() && c.Spec.Flags&engine.ReadOnly != 0
		reads = append(reads, step)
	}
	return reads
}

func anyEntries(reads []*engine.Step) bool {
	return slices.ContainsFunc(reads, func(read *engine.Step) bool { return !read.Reply.Null() })
}

// joinReads replies with the streams of all the reads.
func joinReads(c *engine.Call, reads []*engine.Step) error {
	start, served := c.Reply.Mark(), 0
	for _, read := range reads {
		if n, stream := read.Reply.Members(); n > 0 {
			c.Reply.Buf, served = append(c.Reply.Buf, stream...), served+1
		}
	}
	if !announceStreams(c.Reply, start, served) {
		c.Reply.NullArray()
	}
	return engine.FirstError(reads...)
}

func splitRead(c *engine.Call, s *engine.Steps) error {
	o, err := parseRead(c, false)
	if err != nil {
		return err
	}
	reads := o.sendReads(c, s)
	if !o.blocks || !c.CanBlock() {
		return s.Finally(func() error { return joinReads(c, reads) })
	}
	// When the command runs again, $ and + must mean what they mean now.
	infos := map[int]*engine.Step{}
	for i, id := range o.ids {
		if string(id) == "$" || string(id) == "+" {
			infos[i] = s.Look("XINFO", []byte("STREAM"), o.keys[i])
		}
	}
	if err := s.Wait(); err != nil {
		return err
	}
	if c.Woken() { // A waiter goes on waiting if a key has become another type.
		reads = slices.DeleteFunc(reads, func(read *engine.Step) bool { return read.Reply.Failed() })
	}
	if anyEntries(reads) {
		return joinReads(c, reads)
	}
	for i, info := range infos {
		o.ids[i] = lastID(info)
	}
	return c.BlockFor(o.wait, o.keys...)
}

// lastID reads the reply to XINFO STREAM, which for a missing key is an error.
func lastID(info *engine.Step) []byte {
	for _, fields := info.Reply.Members(); len(fields) > 0; {
		if name, value := fields.Next(), fields.Next(); string(name.Text()) == "last-generated-id" {
			return slices.Clone(value.Text())
		}
	}
	return []byte("0-0")
}

func splitReadAsGroup(c *engine.Call, s *engine.Steps) error {
	o, err := parseRead(c, true)
	if err != nil {
		return err
	}
	// Nothing is delivered unless every stream has the group.
	groups := make([]*engine.Step, len(o.keys))
	for i, key := range o.keys {
		groups[i] = s.Look("XPENDING", key, o.group, []byte("-"), []byte("+"), []byte("1"))
	}
	if err := s.Wait(); err != nil {
		return err
	}
	for i, group := range groups {
		if string(group.Reply.Text()) == string(engine.ErrWrongType) {
			return engine.ErrWrongType
		} else if group.Reply.Failed() {
			return o.noGroup(o.keys[i])
		} else if _, err := parseGroupPosition(o.ids[i]); err != nil {
			return err
		}
		if pending, _ := group.Reply.Members(); o.claims && pending > 0 {
			o.wait.Retry = max(minClaimPoll, duration(o.minIdle)/claimPolls)
		}
	}
	reads := o.sendReads(c, s)
	if !o.blocks || !c.CanBlock() {
		return s.Finally(func() error { return joinReads(c, reads) })
	}
	if err := s.Wait(); err != nil {
		return err
	} else if anyEntries(reads) {
		return joinReads(c, reads)
	}
	return c.BlockFor(o.wait, o.keys...)
}
