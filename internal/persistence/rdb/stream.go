package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"shoal/internal/data/stream"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb/packed"
	"shoal/internal/persistence/rdb/wire"
)

// Each encoding of a stream adds to the one before.
const (
	codeStream          code = 15
	codeStreamCounters  code = 19 // Redis 7.0
	codeStreamActive    code = 21 // Redis 7.2
	codeStreamProducers code = 26 // Redis 8.6
	codeStreamReleased  code = 27 // Redis 8.8
)

// The flags of an entry in a node.
const (
	entryDeleted   = 1
	entrySameNames = 2
)

const streamIDSize = 16

var streamCodec = codec{
	reads:    []code{codeStream, codeStreamCounters, codeStreamActive, codeStreamProducers, codeStreamReleased},
	read:     readStream,
	encoding: func(value.Value) code { return codeStreamActive },
	write:    writeStream,
	number:   6,
	digest: func(d *Digest, v value.Value) {
		for e := range stream.Of(v).Range(stream.ID{}, stream.MaxID) {
			d.mix(fmt.Appendf(nil, "%d.%d", e.ID.Millis, e.ID.Seq))
			for range e.Fields {
				name, text := e.NextField()
				d.mix(name)
				d.mix(text)
			}
		}
	},
}

var errStreamNode = errors.New("invalid stream node")

func (in *input) streamID() stream.ID { return stream.ID{Millis: in.Length(), Seq: in.Length()} }

func (in *input) rawStreamID(b []byte) stream.ID {
	if len(b) != streamIDSize {
		in.Fail(errors.New("invalid stream ID"))
		return stream.ID{}
	}
	return stream.ID{Millis: binary.BigEndian.Uint64(b), Seq: binary.BigEndian.Uint64(b[8:])}
}

func writeStreamID(out *wire.Encoder, id stream.ID) {
	out.Length(id.Millis)
	out.Length(id.Seq)
}

func rawStreamID(id stream.ID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, streamIDSize), id.Millis), id.Seq)
}

func readStream(in *input, encoding code) value.Value {
	s := stream.New(in.heap)
	for nodes := in.Length(); nodes > 0 && in.Err() == nil; nodes-- {
		base := in.rawStreamID(in.String())
		elements, err := packed.OpenListpack(in.String())
		if err == nil {
			node := streamNode{Sequence: elements}
			err = node.addTo(s, base, stream.NodeLimits{Bytes: in.settings.StreamNodeMaxBytes, Entries: in.settings.StreamNodeMaxEntries})
		}
		if err != nil {
			in.Fail(err)
		}
	}
	length, top := in.Length(), s.LastID
	if s.LastID = in.streamID(); encoding >= codeStreamCounters {
		in.streamID() // the first entry's
		s.MaxDeleted, s.Added = in.streamID(), int64(in.Length())
	}
	if length != uint64(s.Len()) || s.LastID.Less(top) {
		in.Fail(errors.New("a stream's length or last ID does not fit its entries"))
	}
	for groups := in.Length(); groups > 0 && in.Err() == nil; groups-- {
		readGroup(in, s, encoding)
	}
	if encoding >= codeStreamProducers {
		in.Length() // how long, and how many, IDs of a producer are kept
		in.Length()
		if in.Length() > 0 {
			in.Fail(unsupported("a stream with idempotent producers"))
		}
		in.Length() // statistics
		in.Length()
	}
	return value.Value{Type: value.Stream, Object: s}
}

// streamNode reads a node's listpack: the counts of live and of deleted entries, the
// names that entries may share, a zero, and the entries. Each entry ends with the
// number of its other elements.
type streamNode struct {
	packed.Sequence
	damaged bool
	digits  []byte
}

func (n *streamNode) number() int64 {
	e, found := n.Next()
	number, ok := e.Integer()
	n.damaged = n.damaged || !found || !ok
	return number
}

// count reads the number of things that follow in the node.
func (n *streamNode) count() int {
	count := n.number()
	if count < 0 || count > int64(n.Len()) {
		n.damaged = true
		return 0
	}
	return int(count)
}

func (n *streamNode) text() []byte {
	e, found := n.Next()
	if n.damaged = n.damaged || !found; e.Bytes != nil {
		return e.Bytes
	}
	start := len(n.digits)
	n.digits = e.Append(n.digits)
	return n.digits[start:]
}

func (n *streamNode) addTo(s *stream.Stream, base stream.ID, limits stream.NodeLimits) error {
	live, dead := n.count(), n.count()
	names := make([][]byte, n.count())
	for i := range names {
		names[i] = n.text()
	}
	if n.number() != 0 {
		return errStreamNode
	}
	var pairs [][]byte
	for n.Len() > 0 && !n.damaged {
		before, flags := n.Len(), n.number()
		id := stream.ID{Millis: base.Millis + uint64(n.number()), Seq: base.Seq + uint64(n.number())}
		if pairs = pairs[:0]; flags&entrySameNames != 0 {
			for _, name := range names {
				pairs = append(pairs, name, n.text())
			}
		} else {
			for range n.count() {
				pairs = append(pairs, n.text(), n.text())
			}
		}
		switch elements := int64(before - n.Len()); {
		case n.number() != elements || len(pairs) == 0:
			return errStreamNode
		case flags&entryDeleted != 0:
			dead--
		case !s.LastID.Less(id) || stream.SizeOf(pairs) > stream.MaxEntrySize:
			return errors.New("a stream entry is out of order or too large")
		default:
			live--
			s.Add(id, pairs, limits)
		}
	}
	if n.damaged || live != 0 || dead != 0 {
		return errStreamNode
	}
	return nil
}

func writeStream(out *wire.Encoder, v value.Value) {
	s := stream.Of(v)
	var node packed.Listpack
	var names [][]byte
	out.Length(uint64(s.Nodes()))
	for i := range s.Nodes() {
		entries, base, high := s.Node(i)
		node.Reset()
		for e := range s.Range(base, high) {
			if node.Len() == 0 {
				names = startStreamNode(&node, entries, e, names[:0])
			}
			addStreamEntry(&node, base, e, names)
		}
		out.String(rawStreamID(base))
		out.String(node.Bytes())
	}
	first, _ := s.First()
	out.Length(uint64(s.Len()))
	writeStreamID(out, s.LastID)
	writeStreamID(out, first.ID)
	writeStreamID(out, s.MaxDeleted)
	out.Length(uint64(s.Added))
	out.Length(uint64(s.GroupCount()))
	for g := range s.Groups() {
		writeGroup(out, g)
	}
}

func startStreamNode(node *packed.Listpack, entries int, first stream.Entry, names [][]byte) [][]byte {
	node.AddInt(int64(entries))
	node.AddInt(0)
	node.AddInt(int64(first.Fields))
	for range first.Fields {
		name, _ := first.NextField()
		node.Add(name)
		names = append(names, name)
	}
	node.AddInt(0)
	return names
}

func hasNames(e stream.Entry, names [][]byte) bool {
	same := e.Fields == len(names)
	for i := 0; same && i < len(names); i++ {
		name, _ := e.NextField()
		same = bytes.Equal(name, names[i])
	}
	return same
}

func addStreamEntry(node *packed.Listpack, base stream.ID, e stream.Entry, names [][]byte) {
	before, same := node.Len(), hasNames(e, names)
	if same {
		node.AddInt(entrySameNames)
	} else {
		node.AddInt(0)
	}
	node.AddInt(int64(e.ID.Millis - base.Millis))
	node.AddInt(int64(e.ID.Seq - base.Seq))
	if !same {
		node.AddInt(int64(e.Fields))
	}
	for range e.Fields {
		name, text := e.NextField()
		if !same {
			node.Add(name)
		}
		node.Add(text)
	}
	node.AddInt(int64(node.Len() - before))
}
