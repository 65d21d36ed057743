package feed

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"shoal/internal/base/broadcast"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
	"shoal/internal/wire/psync"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

const a, b = "aa", "bb"

func commands(lines ...string) (log []byte) {
	for _, line := range lines {
		log = resp.AppendCommand(log, strings.Fields(line)...)
	}
	return log
}

func multi(records ...[]byte) []byte {
	return slices.Concat(commands("MULTI"), slices.Concat(records...), commands("EXEC"))
}

func mark(m logmark.Mark) []byte   { return m.Append(nil) }
func tick(t logmark.Time) []byte   { return mark(logmark.Mark{Time: t}) }
func note(k logmark.Kind) []byte   { return mark(logmark.Mark{Kind: k}) }
func slotOf(key string) slots.Slot { return slots.Of([]byte(key)) }

func only(key string) topology.SlotSet {
	return topology.SlotSet{{First: slotOf(key), Last: slotOf(key)}}
}

// transaction is one across shards, with its records.
type transaction struct {
	home, participant topology.ShardID
	own, share        []byte
}

func (x transaction) record(r twophase.Record) []byte {
	r.ID = twophase.ID{Home: x.home, Seq: uint64(len(x.share))}
	return resp.AppendCommand(nil, []byte("PING"), r.Append(nil))
}

func (x transaction) prepared() []byte {
	return x.record(twophase.Record{Kind: twophase.Prepared, Share: twophase.Share{Effects: x.share}})
}

func (x transaction) committed() []byte {
	return multi(x.own, x.record(twophase.Record{Kind: twophase.Committed, Participants: []topology.ShardID{x.participant}}))
}

func (x transaction) aborted() []byte { return x.record(twophase.Record{Kind: twophase.Resolved}) }

func (x transaction) resolved(decided logmark.Time) []byte {
	return multi(x.share, mark(logmark.Mark{Kind: logmark.Decided, After: decided}), x.aborted())
}

// story is some shards' logs, and what a reader must make of them.
type story struct {
	logs map[string][][]byte
	// from, if set, edits the cursor at their start.
	from func(*Cursor)
	// want has the events but for Progress. Each list comes in its order, and together they are all.
	want [][]string
}

// open returns a Reader without goroutines, and the records that its links would deliver.
func (s story) open(t *testing.T, from Cursor) (*Reader, map[*stream][]record) {
	t.Helper()
	v := &surveyor{cluster: from.cluster, hurried: broadcast.NewWakeup()}
	v.latest.Store(new(survey))
	r := &Reader{source: &source{surveyor: v, news: broadcast.NewWakeup()}, ctx: t.Context(), coverage: from.coverage, reported: from.reported}
	r.survey = v.latest.Load()
	records := map[*stream][]record{}
	for _, p := range from.shards {
		log, st := slices.Concat(s.logs[p.shard]...), &stream{place: p}
		l := &link{source: r.source, batches: make(chan []record, len(log)), read: p.position, given: p.position}
		l.read.offset -= p.rewind
		in := bufio.NewReader(iotest.HalfReader(bytes.NewReader(log[l.read.offset:])))
		if err := l.stream(t.Context(), &connection{Client: psync.Client{In: in}}); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		for len(l.batches) > 0 {
			records[st] = append(records[st], <-l.batches...)
		}
		r.streams = append(r.streams, st)
	}
	return r, records
}

// read lets the records arrive in a random order, and now and then goes on from a cursor's text.
func (s story) read(t *testing.T, random *rand.Rand) (events []string) {
	t.Helper()
	from := Cursor{cluster: feedwire.Lone, coverage: coverage{whole: true}}
	for _, shard := range slices.Sorted(maps.Keys(s.logs)) {
		from.shards = append(from.shards, place{shard: shard, position: position{log: shard}, time: 1})
	}
	if s.from != nil {
		s.from(&from)
	}
	r, records := s.open(t, from)
	for {
		event, err := r.Poll()
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, describe(event)...)
		waiting := slices.DeleteFunc(slices.Clone(r.streams), func(st *stream) bool { return len(records[st]) == 0 })
		switch {
		case len(r.ready) == 0 && random.IntN(8) == 0:
			if from, err = ParseCursor(r.Cursor().String()); err != nil {
				t.Fatal(err)
			}
			r, records = s.open(t, from)
		case len(waiting) > 0:
			st := waiting[random.IntN(len(waiting))]
			n := 1 + random.IntN(len(records[st]))
			st.batch, records[st] = slices.Concat(st.batch, records[st][:n]), records[st][n:]
		case event == nil:
			return events
		}
	}
}

func describe(event Event) []string {
	switch e := event.(type) {
	case *Change:
		text := fmt.Sprint(e.Time.UnixMicro())
		for _, c := range e.Commands {
			if text += " " + string(bytes.Join(c.Args, []byte(" "))); c.DB != 0 {
				text += fmt.Sprint(" in ", c.DB)
			}
			text += strings.Join(append(c.Slots.Strings(), ";"), "")
		}
		if e.Partial {
			text += " partial"
		}
		return []string{text}
	case *Gap:
		return []string{fmt.Sprint("gap ", e.Slots)}
	}
	return nil
}

var (
	fromA = transaction{a, b, commands("INCR a1"), commands("INCR b1")}
	fromB = transaction{b, a, commands("INCR b2"), commands("SELECT 3", "INCR a2")}
	// The key leaves shard a at time 20.
	released = mark(logmark.Mark{Kind: logmark.Released, Time: 20, Shard: b, Slots: only("k")})
	received = mark(logmark.Mark{Kind: logmark.Received, Time: 21, After: 20, Shard: a, Slots: only("k")})
	gapOfK   = fmt.Sprint("gap ", only("k"))
)

var stories = map[string]story{
	"each of two homes commits before it resolves the other's": {
		logs: map[string][][]byte{
			a: {commands("SELECT 5"), fromB.prepared(), tick(10), fromA.committed(), tick(12), fromB.resolved(11), commands("DEL a2")},
			b: {commands("SET b1 1"), fromA.prepared(), tick(11), fromB.committed(), tick(13), fromA.resolved(10), commands("DEL b1")},
		},
		want: [][]string{{"1 SET b1 1;", "10 INCR a1 in 5; INCR b1;", "13 DEL b1;"}, {"11 INCR b2; INCR a2 in 3;", "12 DEL a2 in 3;"}},
	},
	"a doubt holds up nothing else, and an abort yields nothing": {
		logs: map[string][][]byte{a: {fromB.prepared(), commands("DEL x")}, b: {fromA.prepared(), fromA.aborted(), commands("DEL y")}},
		want: [][]string{{"1 DEL x;"}, {"1 DEL y;"}},
	},
	"what was prepared before the start comes in parts": {
		logs: map[string][][]byte{a: {tick(10), fromA.committed()}, b: {tick(11), fromA.resolved(10)}},
		want: [][]string{{"10 INCR a1; partial"}, {"11 INCR b1; partial"}},
	},
	"so does what was committed before it": {
		logs: map[string][][]byte{a: {tick(12)}, b: {fromA.prepared(), tick(11), fromA.resolved(10)}},
		want: [][]string{{"11 INCR b1; partial"}},
	},
	"an abort that overrules a commit is a gap": {
		logs: map[string][][]byte{b: {fromA.prepared(), mark(logmark.Mark{Kind: logmark.Received, Time: 21, After: 20, Shard: a}), fromA.aborted()}, a: {tick(10), fromA.committed(), tick(20)}},
		want: [][]string{{"10 INCR a1; INCR b1;", fmt.Sprint("gap ", only("b1"))}},
	},
	"a move's own records are no changes, and its target waits for its source": {
		logs: map[string][][]byte{
			a: {tick(19), commands("INCR k"), released, multi(commands("DEL expired"), note(logmark.Moving), commands("DEL k"), note(logmark.Moved), commands("DEL z"))},
			b: {multi(note(logmark.Moving), commands("SET k 1")), received, commands("INCR k")},
		},
		want: [][]string{{"19 INCR k;", "21 INCR k;"}, {"20 DEL expired; DEL z;"}},
	},
	"a key that a transaction takes along ends on the target": {
		logs: map[string][][]byte{
			a: {transaction{b, a, nil, commands("DEL k")}.prepared()},
			b: {tick(5), transaction{b, a, slices.Concat(note(logmark.Asked), commands("INCR k"), note(logmark.Answered)), commands("DEL k")}.committed()},
		},
		want: [][]string{{"5 DEL k; INCR k;"}},
	},
	"a release that was missed is a gap on the target": {
		logs: map[string][][]byte{a: {}, b: {received, commands("INCR k", "INCR other")}},
		from: func(c *Cursor) { c.shards[0].time, c.shards[0].start = 25, 25 },
		want: [][]string{{gapOfK, "21 INCR other;"}},
	},
	"a copy stands for what came before its cut, on any shard": {
		logs: map[string][][]byte{
			a: {tick(19), multi(commands("INCR k", "INCR z")), multi(mark(logmark.Mark{Kind: logmark.Scope, Slots: only("k").Union(only("z"))}), commands("FLUSHALL")), released},
			b: {received, commands("INCR k"), tick(30), commands("DECR k")},
		},
		from: func(c *Cursor) { c.coverage = coverage{cuts: []cut{{only("k"), 30}}, since: 30} },
		want: [][]string{{"19 INCR z; partial", fmt.Sprintf("19 FLUSHALL%d; partial", slotOf("z")), "30 DECR k;"}},
	},
	"a flush of a slot that is half moved is a gap": {
		logs: map[string][][]byte{a: {multi(mark(logmark.Mark{Kind: logmark.Scope, Slots: only("z"), Split: only("k")}), commands("FLUSHDB"))}},
		want: [][]string{{fmt.Sprintf("1 FLUSHDB%d; partial", slotOf("z")), gapOfK}},
	},
}

func TestAnyArrivalAndAnyCursorGiveTheSameChanges(t *testing.T) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(60) {
				got := s.read(t, rand.New(rand.NewPCG(seed, 0)))
				sound := len(got) == len(slices.Concat(s.want...))
				for _, series := range s.want {
					among := slices.DeleteFunc(slices.Clone(got), func(event string) bool { return !slices.Contains(series, event) })
					sound = sound && slices.Equal(among, series)
				}
				if !sound {
					t.Fatalf("seed %d: got %q, want %q", seed, got, s.want)
				}
			}
		})
	}
}

func TestTheCursorOfVersion1IsReadAndWritten(t *testing.T) {
	want := Cursor{
		cluster: "0123456789ab", reported: 1798707000000000, coverage: coverage{only("k"), []cut{{only("z"), 7}}, 9, true},
		shards: []place{{a, position{b, 1 << 40, 3}, 12, 11, 80, []byte{5}, 2}},
	}
	sample, err := os.ReadFile("testdata/cursor-1.txt")
	if err != nil || want.String() != strings.TrimSpace(string(sample)) {
		t.Fatal(want.String(), err)
	}
	text := want.String()
	if got, err := ParseCursor(" " + text + "\r\n"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v and %v", got, err)
	}
	for i := 1; i < len(text)-1; i++ {
		for _, damaged := range []string{text[:i], text[:i] + "~" + text[i+1:], text[:i] + text[i+1:]} {
			if _, err := ParseCursor(damaged); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s gives %v", damaged, err)
			}
		}
	}
}

// repeated is a log that goes on for a number of bytes.
type repeated struct {
	records  []byte
	at, left int
}

func (r *repeated) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, io.EOF
	}
	n := copy(p, r.records[r.at:])
	r.at, r.left = (r.at+n)%len(r.records), r.left-n
	return n, nil
}

func BenchmarkSet(bench *testing.B) {
	set := commands("SET key:000000012345 " + strings.Repeat("v", 32))
	v := &surveyor{hurried: broadcast.NewWakeup()}
	v.latest.Store(new(survey))
	r := &Reader{source: &source{surveyor: v, news: broadcast.NewWakeup()}, ctx: bench.Context(), coverage: coverage{whole: true}}
	l := &link{source: r.source, batches: make(chan []record, queuedBatches)}
	r.streams = []*stream{{batches: l.batches}}
	in := bufio.NewReader(&repeated{records: bytes.Repeat(set, 4096), left: bench.N * len(set)})
	go func() { _ = l.stream(bench.Context(), &connection{Client: psync.Client{In: in}}) }()
	for range bench.N {
		if _, err := r.Next(bench.Context()); err != nil {
			bench.Fatal(err)
		}
	}
}
