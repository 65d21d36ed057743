package list

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/data/arena"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
)

func change(l *List, model []string, random *rand.Rand) []string {
	text := strconv.Itoa(random.IntN(12) * 77)
	if random.IntN(4) == 0 {
		text = strings.Repeat("x", []int{0, 20, 251, 252, 900, 9000}[random.IntN(6)])
	}
	tail, i := random.IntN(2) == 0, random.IntN(len(model)+1)
	switch operation := random.IntN(40); {
	case operation < 20:
		if l.Push([]byte(text), tail); tail {
			return append(model, text)
		}
		return slices.Insert(model, 0, text)
	case operation < 30 || i == len(model):
		l.Insert(i, []byte(text))
		return slices.Insert(model, i, text)
	case operation < 34:
		l.Set(i, []byte(text))
		model[i] = text
		return model
	case operation < 38:
		n := min(len(model), []int{1, 2, 3, 1 + i/8}[random.IntN(4)])
		if l.Drop(n, tail); tail {
			return model[:len(model)-n]
		}
		return model[n:]
	}
	limit := 1 + random.IntN(8)
	l.Remove([]byte(text), limit, tail)
	if tail {
		slices.Reverse(model)
	}
	model = slices.DeleteFunc(model, func(e string) bool {
		if e == text {
			limit--
		}
		return e == text && limit >= 0
	})
	if tail {
		slices.Reverse(model)
	}
	return model
}

func check(t *testing.T, v value.Value, model []string) {
	t.Helper()
	l := Read(v)
	defer l.Close()
	if l.Len() != len(model) {
		t.Fatalf("%d elements, want %d", l.Len(), len(model))
	}
	var digits pack.Digits
	forward, backward := l.End(false), l.End(true)
	for i, want := range model {
		if string(forward.Next().Text(&digits)) != want || string(backward.Previous().Text(&digits)) != model[len(model)-1-i] {
			t.Fatalf("element %d from one of the ends is wrong", i)
		}
	}
}

func TestMatchesASlice(t *testing.T) {
	for seed := range uint64(60) {
		a, random := arena.New(1), rand.New(rand.NewPCG(seed, 0))
		limit := []Limit{-2, -1, 0, 4, 128}[seed%5]
		var v value.Value
		var model []string
		for range 600 {
			l, old := Edit(v, a.Heap(0), limit), v.Object
			for range 1 + random.IntN(3) {
				model = change(l, model, random)
			}
			if v = (value.Value{}); l.Len() > 0 {
				v = l.Value(0)
				v.Bytes = slices.Clone(v.Bytes)
				check(t, v, model)
			}
			l.Close()
			if v.Object != nil && random.IntN(50) == 0 {
				clone := v.Object.Clone()
				if v.Object != old {
					v.Object.Free()
				}
				v.Object = clone
			}
			if old != nil && old != v.Object {
				old.Free()
			}
		}
		if v.Object != nil {
			v.Object.Free()
		}
		if left := a.Usage().Blocks; left != 0 {
			t.Errorf("seed %d leaked %d bytes", seed, left)
		}
		_ = a.Close()
	}
}
