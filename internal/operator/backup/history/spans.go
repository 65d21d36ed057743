package history

import (
	"slices"
	"time"
)

// Span is the moments from one time to another, both included.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Has reports whether t is one of the moments.
func (s Span) Has(t time.Time) bool { return !t.Before(s.From) && !t.After(s.To) }

// Spans are in order, and do not overlap.
type Spans []Span

// Has reports whether t is in one of the spans.
func (s Spans) Has(t time.Time) bool {
	return slices.ContainsFunc(s, func(span Span) bool { return span.Has(t) })
}

// Last returns the latest moment, or the zero time.
func (s Spans) Last() time.Time {
	if len(s) == 0 {
		return time.Time{}
	}
	return s[len(s)-1].To
}

// Back returns the time from which the spans have a length of moments up to now, or the zero time if they have less.
func (s Spans) Back(length time.Duration, now time.Time) time.Time {
	for _, span := range slices.Backward(s) {
		if span.To.After(now) {
			span.To = now
		}
		if start := span.To.Add(-length); !start.Before(span.From) {
			return start
		}
		length -= max(0, span.To.Sub(span.From))
	}
	return time.Time{}
}

// With returns the spans and some more.
func (s Spans) With(more ...Span) (all Spans) {
	sorted := slices.Concat(s, more)
	slices.SortFunc(sorted, func(a, b Span) int { return a.From.Compare(b.From) })
	for _, span := range sorted {
		if len(all) == 0 || span.From.After(all.Last()) {
			all = append(all, span)
		} else if span.To.After(all.Last()) {
			all[len(all)-1].To = span.To
		}
	}
	return all
}
