package zset

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"shoal/internal/wire/resp"
)

// ParseScore reads a decimal number or an infinity. It refuses NaN, and a number
// that a double would turn into zero or an infinity.
func ParseScore(text []byte) (float64, bool) {
	if n, ok := resp.ParseInt(text); ok {
		return float64(n), true
	}
	f, ok := parseRounded(text)
	switch {
	case math.IsInf(f, 0):
		ok = ok && !bytes.ContainsAny(text, "123456789")
	case f == 0:
		mantissa, _, _ := bytes.Cut(bytes.ToLower(text), []byte("e"))
		ok = ok && !bytes.ContainsAny(mantissa, "123456789")
	}
	return f, ok
}

// parseRounded is ParseScore that lets a number overflow or underflow.
func parseRounded(text []byte) (float64, bool) {
	f, err := strconv.ParseFloat(string(text), 64)
	goOnly := bytes.ContainsAny(text, "xX_")
	return f, (err == nil || math.IsInf(f, 0)) && !math.IsNaN(f) && !goOnly
}

// ReadScore is ParseScore for a command's argument. A log holds numbers as its writer's clients
// spelled them, so with logged set it also takes whatever Redis or Valkey takes anywhere.
func ReadScore(text []byte, logged bool) (float64, bool) {
	f, ok := ParseScore(text)
	if !ok && logged {
		return parseAsC(text)
	}
	return f, ok
}

// parseAsC reads a number as strtod does: after any spaces, up to a NUL, and also in hexadecimal.
func parseAsC(text []byte) (float64, bool) {
	if text, _, _ = bytes.Cut(text, []byte{0}); len(text) == 0 {
		return 0, true
	}
	number := strings.ToLower(strings.TrimLeft(string(text), " \t\n\v\f\r"))
	if strings.Contains(number, "x") && !strings.Contains(number, "p") {
		number += "p0" // which Go requires
	}
	f, err := strconv.ParseFloat(number, 64)
	return f, (err == nil || math.IsInf(f, 0)) && !math.IsNaN(f) && !strings.Contains(number, "_")
}

// Bound is a place between members: just before or just after a score or, in a
// set whose scores are all the same, a name.
type Bound struct {
	kind  boundKind
	after bool
	score float64
	name  []byte
}

type boundKind uint8

const (
	atScore boundKind = iota
	atName
	atEnd // before all members, or after them
)

// Before returns the place before the members with a score.
func Before(score float64) Bound { return Bound{score: score} }

// ParseScoreBound reads the low or the high end of a range of scores, such as "5" or "(5". For logged, see ReadScore.
func ParseScoreBound(text []byte, high, logged bool) (b Bound, ok bool) {
	text, open := bytes.CutPrefix(text, []byte("("))
	b.after = open != high
	if b.score, ok = parseRounded(text); !ok && logged {
		b.score, ok = parseAsC(text)
	}
	return b, ok || len(text) == 0
}

// ParseNameBound reads the low or the high end of a range of names: "[a", "(a", "-" or "+".
func ParseNameBound(text []byte, high bool) (Bound, bool) {
	if len(text) == 0 {
		return Bound{}, false
	}
	switch text[0] {
	case '-', '+':
		return Bound{kind: atEnd, after: text[0] == '+'}, len(text) == 1 || text[1] == 0
	case '[', '(':
		return Bound{kind: atName, after: (text[0] == '(') != high, name: text[1:]}, true
	}
	return Bound{}, false
}

// follows reports whether the bound comes after a member. Only a bound at a name reads the member.
func (b *Bound) follows(member []byte, score float64) bool {
	switch b.kind {
	case atScore:
		return score < b.score || b.after && score == b.score
	case atName:
		order := bytes.Compare(member, b.name)
		return order < 0 || b.after && order == 0
	default:
		return b.after
	}
}
