package hash

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"shoal/internal/config"
	"shoal/internal/data/arena"
	"shoal/internal/data/datatype"
	"shoal/internal/data/dict"
	"shoal/internal/data/pack"
	"shoal/internal/data/sample"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

type modelField struct {
	val string
	at  int64
}

// modelled is a hash beside what it should hold.
type modelled struct {
	*testing.T
	heap  *value.Heap
	v     value.Value
	model map[string]modelField
}

func text(e pack.Element) string { return string(e.Text(new(pack.Digits))) }

func (m *modelled) edit(change func(*Hash)) {
	var h Hash
	h.Open(&m.v)
	h.Allow(m.heap, &config.Defaults().Encodings)
	change(&h)
	h.Store(&m.v)
	m.v.Bytes = bytes.Clone(m.v.Bytes)
	h.Release()
}

// values has the integers whose encodings are nearest to a stamp's.
var values = []string{"", "7", "70368744177663", "140737488355328", "-140737488355329", "36028797018963967", "a value of some length"}

func (m *modelled) step(h *Hash, dice *rand.Rand, names int, span int64, shrinking bool) {
	name := strconv.Itoa(dice.IntN(names))
	at := max(0, dice.Int64N(span+span/4)-span/4)
	old, found := m.model[name]
	switch n := dice.IntN(5); {
	case n == 0 || shrinking && n < 4:
		if delete(m.model, name); h.Delete([]byte(name)) != found {
			m.Fatalf("deleting %s did not report %v", name, found)
		}
	case n < 3 || !found && !shrinking:
		m.model[name] = modelField{values[dice.IntN(len(values))], at}
		h.PutUntil([]byte(name), []byte(m.model[name].val), at)
	case found:
		m.model[name] = modelField{old.val, at}
		h.SetDeadline(h.Find([]byte(name)), []byte(name), at)
	}
}

func (m *modelled) check(v value.Value, now int64) {
	m.Helper()
	want, got := maps.Clone(m.model), map[string]modelField{}
	maps.DeleteFunc(want, func(_ string, f modelField) bool { return f.at != 0 && f.at < now })
	var h Hash
	h.OpenAt(&v, now)
	for r := range h.All() {
		got[text(r.Name())] = modelField{text(r.Value()), r.Deadline()}
	}
	var wantTimes, gotTimes []int64
	var next int64
	for _, f := range m.model {
		if f.at != 0 {
			wantTimes = append(wantTimes, f.at)
		}
		if f.at >= max(now, 1) && (next == 0 || f.at < next) {
			next = f.at
		}
	}
	for r := range h.ByDeadline() {
		gotTimes = append(gotTimes, r.Deadline())
	}
	slices.Sort(wantTimes)
	if !maps.Equal(got, want) || h.Len() != len(want) || h.NextDeadline(now) != next ||
		!slices.Equal(gotTimes, wantTimes) || (v.Form == value.Extended) != (len(wantTimes) > 0) {
		m.Fatalf("at %d: %d fields, Len %d, want %d; next %d, want %d; %d deadlines, want %d; form %d",
			now, len(got), h.Len(), len(want), h.NextDeadline(now), next, len(gotTimes), len(wantTimes), v.Form)
	}
	if len(want) == 0 {
		return
	}
	drawn := map[string]bool{}
	for r := range h.Sample(sample.Request{Count: 5}) {
		if drawn[text(r.Name())] = true; r.Past(now) {
			m.Fatal("a hidden field was drawn")
		}
	}
	if len(drawn) != min(5, len(want)) {
		m.Fatalf("drew %v", drawn)
	}
}

// checkCopies takes the value through Clone, compaction and both forms of RDB.
func (m *modelled) checkCopies(a *arena.Arena) {
	if o, ok := m.v.Object.(value.Compactable); ok {
		clone := m.v
		clone.Object = o.Clone()
		m.check(clone, 0)
		clone.Object.Free()
		a.Compact(1, func() {
			for cursor := o.Compact(0); cursor != 0; {
				cursor = o.Compact(cursor)
			}
		})
	}
	for _, f := range []datatype.Format{datatype.Redis74, datatype.Valkey9} {
		var file bytes.Buffer
		out := rdbwire.NewEncoder(&file, nil)
		writeExtended(out, m.v, f)
		err := out.Finish()
		in := &datatype.Reader{Decoder: rdbwire.DecoderOf(file.Bytes()), Format: f, Heap: m.heap, Settings: config.Defaults()}
		back := readHash(in, extension.Code(m.v, f))
		if err != nil || in.Err() != nil {
			m.Fatal(err, in.Err())
		}
		if m.check(back, 0); back.Object != nil {
			back.Object.Free()
		}
	}
}

func TestDeadlinesFollowAModel(t *testing.T) {
	for _, c := range []struct {
		names int
		span  int64
	}{{12, 20}, {700, 5}, {20_000, 3}, {20_000, dict.MaxDeadline}} {
		a := arena.New(1)
		m, dice := &modelled{T: t, heap: a.Heap(0), model: map[string]modelField{}}, rand.New(rand.NewPCG(1, 2))
		m.span(dice, a, c.names, c.span)
		if m.v.Object != nil {
			m.v.Object.Free()
		}
		if used := a.Usage().Blocks; used != 0 {
			t.Errorf("%d bytes are left of %d names", used, c.names)
		}
		if err := a.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func (m *modelled) span(dice *rand.Rand, a *arena.Arena, names int, span int64) {
	const rounds = 6
	for round := range rounds {
		m.edit(func(h *Hash) {
			for range names {
				m.step(h, dice, names, span, round >= rounds/2)
			}
		})
		if m.check(m.v, dice.Int64N(span)); round%3 == 2 {
			m.checkCopies(a)
		}
	}
	Retime(m.v, func(at int64) int64 { return at/2 + 1 })
	for name, f := range m.model {
		if f.at != 0 {
			m.model[name] = modelField{f.val, f.at/2 + 1}
		}
	}
	m.model["lasting"] = modelField{}
	m.edit(func(h *Hash) { h.Put([]byte("lasting"), nil) })
	for m.check(m.v, 0); m.v.Form == value.Extended; {
		for _, name := range reap(&m.v, span+1, 100) {
			delete(m.model, string(name))
		}
	}
	m.check(m.v, span+1)
}
