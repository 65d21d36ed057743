package lua

var tableLibrary = Library{
	"concat": joinElements, "insert": insertElement, "remove": removeElement, "sort": sortElements, "maxn": largestIndex,
	"getn": func(s *State) int { return s.Return(Int(s.tableArg(1).Len())) },
	"setn": func(s *State) int {
		s.tableArg(1)
		s.Fail("'setn' is obsolete")
		return 0
	},
	"foreach": func(s *State) int {
		t, visit := s.tableArg(1), s.functionArg(2)
		s.SetTop(3) // for the key, which the function may remove
		for key, value := s.next(t, Nil); key != Nil; key, value = s.next(t, key) {
			s.SetArg(3, key)
			if result := s.call(visit, key, value); result != Nil {
				return s.Return(result)
			}
		}
		return 0
	},
	"foreachi": func(s *State) int {
		t, visit := s.tableArg(1), s.functionArg(2)
		for i := range t.Len() {
			if result := s.call(visit, Int(i+1), t.At(i+1)); result != Nil {
				return s.Return(result)
			}
		}
		return 0
	},
}

func joinElements(s *State) int {
	separator, t := s.optionalString(2, ""), s.tableArg(1)
	first, last := s.OptionalInt(3, 1), s.OptionalInt(4, t.Len())
	out := s.NewBuffer()
	for i := first; i <= last; i++ {
		if s.Work(1); !out.add(t.At(i)) {
			s.Fail("invalid value (%s) at index %d in table for 'concat'", t.At(i).Type(), i)
		}
		if i < last {
			out.Add(separator)
		}
	}
	return s.Return(out.Value())
}

func insertElement(s *State) int {
	t := s.tableArg(1)
	place := t.Len() + 1
	switch s.Top() {
	case 2:
	case 3:
		end := place
		place = s.IntArg(2)
		for i := end; i > place; i-- {
			s.Work(1)
			s.RawSet(t, Int(i), t.At(i-1))
		}
	default:
		s.Fail("wrong number of arguments to 'insert'")
	}
	s.RawSet(t, Int(place), s.Arg(s.Top()))
	return 0
}

func removeElement(s *State) int {
	t := s.tableArg(1)
	last := t.Len()
	place := s.OptionalInt(2, last)
	if place < 1 || place > last {
		return 0
	}
	s.Push(t.At(place))
	if last <= len(t.array) && t.guard != frozen {
		s.Work(copy(t.array[place-1:], t.array[place:last]) / 8)
		place = last
	}
	for i := place; i < last; i++ {
		s.Work(1)
		s.RawSet(t, Int(i), t.At(i+1))
	}
	s.RawSet(t, Int(last), Nil)
	return 1
}

func largestIndex(s *State) int {
	t, largest := s.tableArg(1), 0.0
	for cursor, key, _ := t.Next(0); key != Nil; cursor, key, _ = t.Next(cursor) {
		if key.Float() > largest {
			largest = key.Float()
		}
	}
	s.Work(len(t.array) + len(t.nodes))
	return s.Return(number(largest))
}

// sorter is a quicksort around the median of three. It compares what Lua's does, and
// in the same order, so that equal elements end up in the same places. The order
// function may change the table, so no element is held across a comparison but the
// pivot, which is the third value on the stack.
type sorter struct {
	*State
	table *Table
	order Value
}

func sortElements(s *State) int {
	q := sorter{s, s.tableArg(1), s.Arg(2)}
	if q.order != Nil {
		s.functionArg(2)
	}
	s.SetTop(3)
	q.sort(1, q.table.Len())
	return 0
}

func (q *sorter) before(x, y Value) bool {
	if q.Work(2); q.order == Nil {
		return q.less(x, y)
	}
	return q.call(q.order, x, y).Truthy()
}

func (q *sorter) swap(i, j int) {
	x := q.table.At(i)
	q.Push(x)
	q.RawSet(q.table, Int(i), q.table.At(j))
	q.RawSet(q.table, Int(j), x)
	q.top--
}

// arrange swaps two elements if the second belongs before the first, and says so.
func (q *sorter) arrange(i, j int) bool {
	wrong := q.before(q.table.At(j), q.table.At(i))
	if wrong {
		q.swap(i, j)
	}
	return wrong
}

func (q *sorter) sort(low, high int) {
	for low < high {
		if q.arrange(low, high); high-low == 1 {
			return
		}
		middle := (low + high) / 2
		if !q.arrange(low, middle) {
			q.arrange(middle, high)
		}
		if high-low == 2 {
			return
		}
		// Recursion takes the shorter side, which bounds its depth.
		if split := q.partition(low, middle, high); split-low < high-split {
			q.sort(low, split-1)
			low = split + 1
		} else {
			q.sort(split+1, high)
			high = split - 1
		}
	}
}

// partition returns where the middle element belongs. The two ends are already on their sides of it.
func (q *sorter) partition(low, middle, high int) int {
	pivot := q.table.At(middle)
	q.SetArg(3, pivot)
	q.swap(middle, high-1)
	for up, down := low+1, high-2; ; up, down = up+1, down-1 {
		for ; q.before(q.table.At(up), pivot); up++ {
			q.check(up <= high)
		}
		for ; q.before(pivot, q.table.At(down)); down-- {
			q.check(down >= low)
		}
		if down < up {
			q.swap(high-1, up)
			return up
		}
		q.swap(up, down)
	}
}

func (q *sorter) check(inRange bool) {
	if !inRange {
		q.Fail("invalid order function for sorting")
	}
}
