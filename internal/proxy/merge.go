package proxy

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"shoal/internal/wire/resp"
)

// A merger writes one reply for those of a command's parts, none of which is an
// error. parts says, for each key, which of them had it.
type merger func(w *resp.Writer, replies []resp.Frame, parts []int32)

// merging finishes a join with a merger, or with the first error.
func (c *client) merging(merge merger, parts []int32) func(*join) {
	return func(j *join) {
		w := c.compose()
		switch failed := slices.IndexFunc(j.replies, resp.Frame.Failed); {
		case failed < 0:
			merge(w, j.replies, parts)
		case j.partial && slices.ContainsFunc(j.replies, func(r resp.Frame) bool { return !r.Failed() }):
			// No other error may pass for "nothing happened".
			w.Error("ERR the command took effect on some shards only: " + string(j.replies[failed].Text()))
		default:
			w.Buf = append(w.Buf, j.replies[failed]...)
		}
		c.emit(w.Buf)
	}
}

func first(w *resp.Writer, replies []resp.Frame, _ []int32) { w.Buf = append(w.Buf, replies[0]...) }

func sum(w *resp.Writer, replies []resp.Frame, _ []int32) {
	var total int64
	for _, r := range replies {
		total += r.Int()
	}
	w.Int(total)
}

func byInt(a, b resp.Frame) int { return cmp.Compare(a.Int(), b.Int()) }

func greatest(w *resp.Writer, replies []resp.Frame, _ []int32) {
	w.Int(slices.MaxFunc(replies, byInt).Int())
}

func least(w *resp.Writer, replies []resp.Frame, _ []int32) {
	w.Int(slices.MinFunc(replies, byInt).Int())
}

func inKeyOrder(w *resp.Writer, replies []resp.Frame, parts []int32) {
	values := make([]resp.Frames, len(replies))
	for i, r := range replies {
		_, values[i] = r.Members()
	}
	w.Array(len(parts))
	for _, part := range parts {
		w.Buf = append(w.Buf, values[part].Next()...)
	}
}

func concatenate(w *resp.Writer, replies []resp.Frame, _ []int32) {
	start, total := w.Mark(), 0
	for _, r := range replies {
		n, members := r.Members()
		w.Buf, total = append(w.Buf, members...), total+n
	}
	w.ArrayAt(start, total)
}

func anyKey(w *resp.Writer, replies []resp.Frame, _ []int32) {
	if found := slices.DeleteFunc(replies, resp.Frame.Null); len(found) > 0 {
		w.Buf = append(w.Buf, found[rand.IntN(len(found))]...) //nolint:gosec // it is no secret
	} else {
		w.Null()
	}
}

// columns calls visit with the first member of every reply, then the second, and so on.
func columns(replies []resp.Frame, visit func(column []resp.Frame)) (n int) {
	rows, column := make([]resp.Frames, len(replies)), make([]resp.Frame, len(replies))
	for i, r := range replies {
		n, rows[i] = r.Members()
	}
	for range n {
		for i := range rows {
			column[i] = rows[i].Next()
		}
		visit(column)
	}
	return n
}

// everywhere gives 1 where each shard does.
func everywhere(w *resp.Writer, replies []resp.Frame, _ []int32) {
	start := w.Mark()
	w.ArrayAt(start, columns(replies, func(column []resp.Frame) {
		w.Flag(!slices.ContainsFunc(column, func(r resp.Frame) bool { return r.Int() == 0 }))
	}))
}

// sumOfPairs adds up lists of the same names, each with a count.
func sumOfPairs(w *resp.Writer, replies []resp.Frame, _ []int32) {
	_, members := replies[0].Members()
	w.Buf = append(w.Buf, replies[0][:len(replies[0])-len(members)]...)
	columns(replies, func(column []resp.Frame) {
		if column[0].Is(':') {
			sum(w, column, nil)
		} else {
			first(w, column, nil)
		}
	})
}

// busiest gives the FUNCTION STATS of a shard that is running a function, if one is.
func busiest(w *resp.Writer, replies []resp.Frame, _ []int32) {
	running := slices.IndexFunc(replies, func(r resp.Frame) bool {
		_, fields := r.Members()
		fields.Next()
		return !fields.Next().Null()
	})
	first(w, replies[max(0, running):], nil)
}

func fewestCopies(w *resp.Writer, replies []resp.Frame, _ []int32) {
	if replies[0].Is(':') {
		least(w, replies, nil)
		return
	}
	start := w.Mark()
	w.ArrayAt(start, columns(replies, func(column []resp.Frame) { least(w, column, nil) }))
}
