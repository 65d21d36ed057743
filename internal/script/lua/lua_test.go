package lua

import (
	"math"
	"os"
	"strings"
	"testing"
)

// bully has a State collect as often as it can, at safe points and away from them.
type bully struct {
	state       *State
	collections int // it leaves off after so many
}

func (b *bully) Poll() error {
	if s := b.state; s.collections < b.collections {
		s.steps, s.threshold, s.granted, s.ceiling = -1, math.MaxInt, 0, 0
	}
	return nil
}

func (b *bully) Allow(int) bool     { return b.state.collections >= b.collections }
func (*bully) Await(_, _ int) error { return nil }

var standard = NewTemplate(func(*State, *Table) {})

func newState() (*State, *bully) {
	b := new(bully)
	b.state = standard.New(b)
	return b.state, b
}

func evaluate(t *testing.T, s *State, source string) (result string) {
	t.Helper()
	chunk, err := Compile(source, "=test")
	if err != nil {
		t.Fatal(err)
	}
	failure := s.Run(0, MaxMemory, func() {
		s.steps = -1
		s.Push(s.Load(chunk))
		s.Call(0, 1)
		if result = s.Arg(1).Type().String(); s.Arg(1).isText() {
			result = s.Describe(s.Arg(1))
		}
	})
	if failure != nil && failure.Value.isText() {
		result = s.Describe(failure.Value)
	}
	s.Reset()
	return result
}

func TestCollectionsChangeNoResult(t *testing.T) {
	file, err := os.ReadFile("../testdata/valkey.txt")
	if err != nil {
		t.Fatal(err)
	}
	calm, _ := newState()
	s, host := newState()
	prelude := ""
	for line := range strings.SplitSeq(string(file), "\n") {
		if line == "" || line[0] == '#' || line[0] == '\t' {
			continue
		} else if prelude == "" {
			prelude = line + " "
			continue
		}
		host.collections = s.collections + 300
		if got, want := evaluate(t, s, prelude+line), evaluate(t, calm, prelude+line); got != want {
			t.Errorf("%s\n got %.300q\nwant %.300q", line, got, want)
		}
	}
	if s.collections < 1000 {
		t.Errorf("there were only %d collections", s.collections)
	}
}

func TestChargesAddUpToWhatACollectionFinds(t *testing.T) {
	s, _ := newState()
	// The first line's garbage is gone before the counts are compared.
	got := evaluate(t, s, `local t, count = {1, 2, 3, 4}, 'count' collectgarbage()
		t[1] = {} for i = 1, 100 do t[1][i] = ('x'):rep(i) t[1][t[1][i]] = i end
		t[2] = function() return t end
		t[3] = coroutine.create(t[2])
		local charged = collectgarbage(count)
		collectgarbage()
		return charged - collectgarbage(count)`)
	if got != "0" {
		t.Errorf("they differ by %s KiB", got)
	}
}

func TestARunLeavesNothingBehind(t *testing.T) {
	s, _ := newState()
	names := s.nameCount
	evaluate(t, s, `local t = {} for i = 1, 3000 do t['k' .. i] = {function() return i end} end
		coroutine.wrap(function() local v = t t.f = function() return v end coroutine.yield() end)()`)
	occupied := len(s.tables.items) - s.tables.shared - len(s.tables.vacant) + len(s.upvalues.items) - len(s.upvalues.vacant)
	if s.used != 0 || s.nameCount != names || occupied != 0 {
		t.Errorf("%d bytes, %d names and %d slots are left", s.used, s.nameCount-names, occupied)
	}
}
