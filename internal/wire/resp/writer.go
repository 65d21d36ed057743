package resp

import (
	"slices"
	"strconv"

	"github.com/tidwall/redcon"
)

// Writer appends replies to Buf. Callers describe a reply in RESP3's terms, and
// a RESP2 client gets what Redis would send in its place.
type Writer struct {
	Buf   []byte
	RESP3 bool
	// Overflowed means that a string was left out, at lostAt, since it would have taken
	// Buf past Limit. What follows is then no reply. A Limit of 0 is none.
	Overflowed    bool
	Limit, lostAt int
}

// leastLimit keeps small replies from looking at the Limit.
const leastLimit = 1 << 20

// Fits reports whether a string of n bytes would stay within the Limit.
func (w *Writer) Fits(n int) bool { return w.Limit == 0 || len(w.Buf)+n <= w.Limit }

func (w *Writer) overflows(n int) bool {
	if w.Fits(n) {
		return false
	}
	if !w.Overflowed {
		w.Overflowed, w.lostAt = true, len(w.Buf)
	}
	return true
}

// OK writes +OK.
func (w *Writer) OK() { w.Buf = redcon.AppendOK(w.Buf) }

// Status writes a simple string. Line breaks become spaces.
func (w *Writer) Status(s string) { w.Buf = redcon.AppendString(w.Buf, s) }

// Error writes an error that starts with its code. Line breaks become spaces.
func (w *Writer) Error(s string) { w.Buf = redcon.AppendError(w.Buf, s) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.Buf = appendHeader(w.Buf, ':', n) }

// Count writes an int as an integer.
func (w *Writer) Count(n int) { w.Int(int64(n)) }

// Flag writes 1 or 0.
func (w *Writer) Flag(yes bool) {
	if yes {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bool writes true or false.
func (w *Writer) Bool(yes bool) {
	switch {
	case !w.RESP3:
		w.Flag(yes)
	case yes:
		w.Buf = append(w.Buf, "#t\r\n"...)
	default:
		w.Buf = append(w.Buf, "#f\r\n"...)
	}
}

// Bulk writes a binary string.
func (w *Writer) Bulk(b []byte) {
	if len(w.Buf)+len(b) <= leastLimit || !w.overflows(len(b)) {
		w.Buf = append(append(appendHeader(w.Buf, '$', int64(len(b))), b...), '\r', '\n')
	}
}

// AnnounceBulk writes what comes before a binary string of n bytes.
func (w *Writer) AnnounceBulk(n int) { w.header('$', n) }

// BulkString writes a binary string.
func (w *Writer) BulkString(s string) {
	if len(w.Buf)+len(s) <= leastLimit || !w.overflows(len(s)) {
		w.Buf = append(append(appendHeader(w.Buf, '$', int64(len(s))), s...), '\r', '\n')
	}
}

// BulkInt writes an integer's digits as a binary string.
func (w *Writer) BulkInt(n int64) {
	var scratch [20]byte
	w.Bulk(strconv.AppendInt(scratch[:0], n, 10))
}

// Text writes text meant for people, such as INFO's.
func (w *Writer) Text(s string) {
	if !w.RESP3 {
		w.BulkString(s)
		return
	}
	w.header('=', len("txt:")+len(s))
	w.Buf = append(append(append(w.Buf, "txt:"...), s...), "\r\n"...)
}

// Double writes a floating-point number.
func (w *Writer) Double(f float64) {
	if w.RESP3 {
		w.Buf = append(AppendDouble(append(w.Buf, ','), f), "\r\n"...)
		return
	}
	var scratch [40]byte
	w.Bulk(AppendDouble(scratch[:0], f))
}

// Null writes the absence of a string.
func (w *Writer) Null() {
	if w.RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
	} else {
		w.Buf = redcon.AppendNull(w.Buf)
	}
}

// NullArray writes the absence of an array.
func (w *Writer) NullArray() {
	if w.RESP3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// Array announces n replies.
func (w *Writer) Array(n int) { w.header('*', n) }

// Map announces n pairs of replies.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.header('%', n)
	} else {
		w.Array(2 * n)
	}
}

// Field writes a name in a map, and returns w for the value.
func (w *Writer) Field(name string) *Writer {
	w.BulkString(name)
	return w
}

// Strings writes an array of binary strings.
func (w *Writer) Strings(texts []string) {
	w.Array(len(texts))
	w.each(texts)
}

// StringSet writes a set of binary strings.
func (w *Writer) StringSet(texts []string) {
	w.Set(len(texts))
	w.each(texts)
}

// StringMap writes a map of binary strings, from names and values in turn.
func (w *Writer) StringMap(pairs []string) {
	w.Map(len(pairs) / 2)
	w.each(pairs)
}

func (w *Writer) each(texts []string) {
	for _, text := range texts {
		w.BulkString(text)
	}
}

// Set announces n replies in no order.
func (w *Writer) Set(n int) {
	if w.RESP3 {
		w.header('~', n)
	} else {
		w.Array(n)
	}
}

// Push announces a message of n elements that is no reply, or in RESP2 an array.
func (w *Writer) Push(n int) {
	if w.RESP3 {
		w.header('>', n)
	} else {
		w.Array(n)
	}
}

func (w *Writer) header(mark byte, n int) { w.Buf = appendHeader(w.Buf, mark, int64(n)) }

// appendHeader spells out the short numbers, which are most of the work in a reply of many elements.
func appendHeader(dst []byte, mark byte, n int64) []byte {
	switch u := uint64(n); {
	case u < 10:
		return append(dst, mark, '0'+byte(u), '\r', '\n')
	case u < 100:
		return append(dst, mark, '0'+byte(u)/10, '0'+byte(u)%10, '\r', '\n')
	}
	return append(strconv.AppendInt(append(dst, mark), n, 10), '\r', '\n')
}

// Mark is a place in the output, for an aggregate whose length is known only
// once its members are written.
type Mark int

// Mark returns the present place.
func (w *Writer) Mark() Mark { return Mark(len(w.Buf)) }

// ArrayAt announces the n replies written since m.
func (w *Writer) ArrayAt(m Mark, n int) { w.insert(m, n, (*Writer).Array) }

// MapAt announces the n pairs written since m.
func (w *Writer) MapAt(m Mark, n int) { w.insert(m, n, (*Writer).Map) }

// SetAt announces the n members written since m.
func (w *Writer) SetAt(m Mark, n int) { w.insert(m, n, (*Writer).Set) }

// PageAt makes the n replies written since m a page of a scan, with its next cursor.
func (w *Writer) PageAt(m Mark, next uint64, n int) {
	w.insert(m, n, func(w *Writer, n int) {
		w.Array(2)
		w.BulkInt(int64(next))
		w.Array(n)
	})
}

func (w *Writer) insert(m Mark, n int, announce func(*Writer, int)) {
	end := len(w.Buf)
	announce(w, n)
	var scratch [64]byte
	header := append(scratch[:0], w.Buf[end:]...)
	w.Buf = slices.Insert(w.Buf[:end], int(m), header...)
}

// Rewind takes back what was written since m.
func (w *Writer) Rewind(m Mark) { w.Buf, w.Overflowed = w.Buf[:m], w.Overflowed && w.lostAt <= int(m) }

// AppendCommand appends a request.
func AppendCommand[T string | []byte](dst []byte, args ...T) []byte {
	dst = redcon.AppendArray(dst, len(args))
	for _, arg := range args {
		dst = redcon.AppendBulk(dst, []byte(arg))
	}
	return dst
}
