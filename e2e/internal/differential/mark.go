package differential

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/wire"
)

// Mark says which differences between two replies are allowed. The zero Mark
// allows none.
type Mark struct {
	allowed leeway
	ignored []string
}

type leeway uint8

const (
	anyOrder leeway = 1 << iota
	anyPairOrder
	anyText
	anyContent
	clockSeconds
	clockMillis
	rounding
)

// The marks, which the package comment describes.
var (
	Exact     = Mark{}
	Unordered = Mark{allowed: anyOrder}
	Pairs     = Mark{allowed: anyPairOrder}
	Random    = Mark{allowed: anyText}
	Any       = Mark{allowed: anyContent}
	Seconds   = Mark{allowed: clockSeconds}
	Millis    = Mark{allowed: clockMillis}
	Approx    = Mark{allowed: rounding}
)

// Ignoring allows any difference in the values of the named fields, at any depth.
func Ignoring(fields ...string) Mark { return Mark{ignored: fields} }

// And allows what either mark allows.
func (m Mark) And(other Mark) Mark {
	return Mark{m.allowed | other.allowed, slices.Concat(m.ignored, other.ignored)}
}

func (m Mark) allows(l leeway) bool { return m.allowed&l != 0 }

// same compares two replies from servers that ran each command at most skew apart.
func (m Mark) same(a, b wire.Reply, skew time.Duration) bool {
	return m.sameTree(m.sorted(a), m.sorted(b), skew)
}

func (m Mark) sameTree(a, b wire.Reply, skew time.Duration) bool {
	switch {
	case a.Kind != b.Kind || a.Nil != b.Nil:
		return false
	case a.Err() != nil:
		return a.Text == b.Text
	case m.allows(anyContent):
		return true
	case !a.IsAggregate():
		return a.Text == b.Text || m.near(a, b, skew)
	case len(a.Elems) != len(b.Elems):
		return false
	}
	for i := range a.Elems {
		ignored := i%2 == 1 && slices.Contains(m.ignored, a.Elems[i-1].Text)
		if !ignored && !m.sameTree(a.Elems[i], b.Elems[i], skew) {
			return false
		}
	}
	return true
}

func (m Mark) near(a, b wire.Reply, skew time.Duration) bool {
	switch {
	case m.allows(anyText):
		return true
	case m.allows(clockSeconds|clockMillis) && a.Kind == wire.Integer:
		x, _ := a.Int()
		y, _ := b.Int()
		// A time to live is skewed once when it is set and once when it is read.
		slack := 2 * (skew.Milliseconds() + 2)
		if m.allows(clockSeconds) {
			slack = slack/1000 + 1
		}
		return x >= 0 && y >= 0 && max(x, y)-min(x, y) <= slack
	case m.allows(rounding) && a.Kind != wire.Integer:
		x, errX := strconv.ParseFloat(a.Text, 64)
		y, errY := strconv.ParseFloat(b.Text, 64)
		return errX == nil && errY == nil && math.Abs(x-y) <= 1e-9*math.Abs(y)
	}
	return false
}

// sorted puts the elements of an unordered reply into one order.
func (m Mark) sorted(r wire.Reply) wire.Reply {
	if !m.allows(anyOrder|anyPairOrder) || len(r.Elems) == 0 {
		return r
	}
	size := 1
	if r.Kind == wire.Map || m.allows(anyPairOrder) && !r.Elems[0].IsAggregate() {
		size = 2
	}
	groups := slices.Collect(slices.Chunk(r.Elems, size))
	slices.SortFunc(groups, func(a, b []wire.Reply) int { return slices.CompareFunc(a, b, compareReplies) })
	r.Elems = slices.Concat(groups...)
	return r
}

func compareReplies(a, b wire.Reply) int {
	if order := strings.Compare(a.Text, b.Text); order != 0 {
		return order
	}
	return slices.CompareFunc(a.Elems, b.Elems, compareReplies)
}
