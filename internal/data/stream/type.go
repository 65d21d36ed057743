package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/packed"
)

// Each encoding of a stream adds to the one before.
const (
	codeStream          datatype.Code = 15
	codeStreamCounters  datatype.Code = 19 // Redis 7.0
	codeStreamActive    datatype.Code = 21 // Redis 7.2
	codeStreamProducers datatype.Code = 26 // Redis 8.6
	codeStreamReleased  datatype.Code = 27 // Redis 8.8
)

// formatReleased is the first with codeStreamReleased.
const formatReleased datatype.Format = 14

// codeIn returns the encoding of an extended stream. Valkey has no place for what extends it.
func codeIn(f datatype.Format) datatype.Code {
	if f == datatype.Valkey9 {
		return codeStreamActive
	}
	return codeStreamReleased
}

// The flags of an entry in a node.
const (
	entryDeleted   = 1
	entrySameNames = 2
)

const rawIDSize = 16

// Type describes streams.
var Type = datatype.Descriptor{
	Name:     "stream",
	Encoding: datatype.Always("stream"),
	Len:      func(v value.Value) int { return Of(v).Len() },
	Codes:    []datatype.Code{codeStream, codeStreamCounters, codeStreamActive, codeStreamProducers, codeStreamReleased},
	Read:     readStream,
	Code:     datatype.Always(codeStreamActive),
	Write:    func(out *rdbwire.Encoder, v value.Value) { writeStream(out, Of(v), codeStreamActive) },
	Extension: &datatype.Extension{
		Format:    formatReleased,
		OnlyRedis: true,
		Codes:     []datatype.Code{codeStreamProducers, codeStreamReleased},
		Code:      func(_ value.Value, f datatype.Format) datatype.Code { return codeIn(f) },
		Write:     func(out *rdbwire.Encoder, v value.Value, f datatype.Format) { writeStream(out, Of(v), codeIn(f)) },
	},
	Image:   &image,
	Rebuild: rebuild,
	Number:  6,
	Digest: func(d *datatype.Digest, v value.Value) {
		for e := range Of(v).Range(ID{}, MaxID) {
			d.Mix(fmt.Appendf(nil, "%d.%d", e.ID.Millis, e.ID.Seq))
			for range e.Fields {
				name, text := e.NextField()
				d.Mix(name)
				d.Mix(text)
			}
		}
	},
}

var errStreamNode = errors.New("invalid stream node")

func readID(in *datatype.Reader) ID { return ID{Millis: in.Length(), Seq: in.Length()} }

func parseRawID(in *datatype.Reader, b []byte) ID {
	if len(b) != rawIDSize {
		in.Fail(errors.New("invalid stream ID"))
		return ID{}
	}
	return ID{Millis: binary.BigEndian.Uint64(b), Seq: binary.BigEndian.Uint64(b[8:])}
}

func writeID(out *rdbwire.Encoder, id ID) {
	out.Length(id.Millis)
	out.Length(id.Seq)
}

func rawID(id ID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, rawIDSize), id.Millis), id.Seq)
}

func readStream(in *datatype.Reader, encoding datatype.Code) value.Value {
	s := New(in.Heap)
	for nodes := in.Length(); nodes > 0 && in.Err() == nil; nodes-- {
		base := parseRawID(in, in.String())
		elements, err := packed.OpenListpack(in.String())
		if err == nil {
			node := nodeReader{Sequence: elements}
			err = node.addTo(s, base, NodeLimits{Bytes: in.Settings.StreamNodeMaxBytes, Entries: in.Settings.StreamNodeMaxEntries})
		}
		if err != nil {
			in.Fail(err)
		}
	}
	return readState(in, s, encoding)
}

// readState reads all that follows the nodes.
func readState(in *datatype.Reader, s *Stream, encoding datatype.Code) value.Value {
	length, top := in.Length(), s.LastID
	if s.LastID = readID(in); encoding >= codeStreamCounters {
		readID(in) // the first entry's
		s.MaxDeleted, s.Added = readID(in), int64(in.Length())
	}
	if length != uint64(s.Len()) || s.LastID.Less(top) {
		in.Fail(errors.New("a stream's length or last ID does not fit its entries"))
	}
	for groups := in.Length(); groups > 0 && in.Err() == nil; groups-- {
		readGroup(in, s, encoding)
	}
	if encoding >= codeStreamProducers {
		readProducers(in, s)
	}
	return s.Value(0)
}

// nodeReader reads a node's listpack: the counts of live and of deleted entries, the
// names that entries may share, a zero, and the entries. Each entry ends with the
// number of its other elements.
type nodeReader struct {
	packed.Sequence
	damaged bool
	digits  []byte
}

func (n *nodeReader) number() int64 {
	e, found := n.Next()
	number, ok := e.Integer()
	n.damaged = n.damaged || !found || !ok
	return number
}

// count reads the number of things that follow in the node.
func (n *nodeReader) count() int {
	count := n.number()
	if count < 0 || count > int64(n.Len()) {
		n.damaged = true
		return 0
	}
	return int(count)
}

func (n *nodeReader) text() []byte {
	e, found := n.Next()
	if n.damaged = n.damaged || !found; e.Bytes != nil {
		return e.Bytes
	}
	start := len(n.digits)
	n.digits = e.Append(n.digits)
	return n.digits[start:]
}

func (n *nodeReader) addTo(s *Stream, base ID, limits NodeLimits) error {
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
		id := ID{Millis: base.Millis + uint64(n.number()), Seq: base.Seq + uint64(n.number())}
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
		case !s.LastID.Less(id) || SizeOf(pairs) > MaxEntrySize:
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

func writeStream(out *rdbwire.Encoder, s *Stream, encoding datatype.Code) {
	node := out.Listpack()
	var names [][]byte
	out.Length(uint64(s.Nodes()))
	for i := range s.Nodes() {
		entries, base, high := s.Node(i)
		node.Reset()
		for e := range s.Range(base, high) {
			if node.Len() == 0 {
				names = startNode(node, entries, e, names[:0])
			}
			addEntry(node, base, e, names)
		}
		out.String(rawID(base))
		out.String(node.Bytes())
	}
	writeState(out, s, encoding)
}

func writeState(out *rdbwire.Encoder, s *Stream, encoding datatype.Code) {
	first, _ := s.First()
	out.Length(uint64(s.Len()))
	writeID(out, s.LastID)
	writeID(out, first.ID)
	writeID(out, s.MaxDeleted)
	out.Length(uint64(s.Added))
	out.Length(uint64(s.GroupCount()))
	for g := range s.Groups() {
		writeGroup(out, g, encoding)
	}
	if encoding >= codeStreamProducers {
		writeProducers(out, s.producers)
	}
}

func startNode(node *packed.Listpack, entries int, first Entry, names [][]byte) [][]byte {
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

func hasNames(e Entry, names [][]byte) bool {
	same := e.Fields == len(names)
	for i := 0; same && i < len(names); i++ {
		name, _ := e.NextField()
		same = bytes.Equal(name, names[i])
	}
	return same
}

func addEntry(node *packed.Listpack, base ID, e Entry, names [][]byte) {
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
