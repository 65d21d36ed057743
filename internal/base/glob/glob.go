// Package glob matches Redis's glob patterns, as KEYS, SCAN, PSUBSCRIBE and
// CONFIG GET take them. It imports nothing else of Shoal.
//
// A pattern works on bytes: * is any run, ? any byte, [a-c] and [^a-c] a class,
// and \ takes the next byte literally. Every pattern is valid. A match allocates
// nothing, and at worst costs the product of the two lengths.
package glob

// Text is a pattern or a subject, in either form that callers hold.
type Text interface{ ~string | ~[]byte }

// Match reports whether the pattern matches the whole subject.
func Match[P, S Text](pattern P, subject S) bool {
	// Only the last star is ever retried: whatever an earlier one could
	// swallow, the last one can swallow too.
	afterStar, swallowed := -1, 0
	p, s := 0, 0
	for s < len(subject) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				p++
				if p == len(pattern) {
					return true
				}
				afterStar, swallowed = p, s
				continue
			}
			next, ok := p+1, pattern[p] == subject[s]
			if isSpecial(pattern[p]) {
				next, ok = matchByte(pattern, p, subject[s])
			}
			if ok {
				p, s = next, s+1
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		swallowed++
		if plain := pattern[afterStar]; !isSpecial(plain) {
			for swallowed < len(subject) && subject[swallowed] != plain {
				swallowed++
			}
		}
		p, s = afterStar, swallowed
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

func isSpecial(c byte) bool { return c == '*' || c == '?' || c == '[' || c == '\\' }

// matchByte matches c against the element at pattern[p], and returns where the
// next element starts.
func matchByte[P Text](pattern P, p int, c byte) (next int, ok bool) {
	switch pattern[p] {
	case '?':
		return p + 1, true
	case '[':
		return matchClass(pattern, p+1, c)
	case '\\':
		if p+1 < len(pattern) {
			p++
		}
	}
	return p + 1, pattern[p] == c
}

// matchClass reads a class from just after its bracket. As in Redis, a class
// that is never closed ends with the pattern, and a range may run backwards.
func matchClass[P Text](pattern P, p int, c byte) (next int, ok bool) {
	negated := p < len(pattern) && pattern[p] == '^'
	if negated {
		p++
	}
	found := false
	for p < len(pattern) {
		switch {
		case pattern[p] == '\\' && p+1 < len(pattern):
			found = found || pattern[p+1] == c
			p += 2
		case pattern[p] == ']':
			return p + 1, found != negated
		case p+2 < len(pattern) && pattern[p+1] == '-':
			low, high := min(pattern[p], pattern[p+2]), max(pattern[p], pattern[p+2])
			found = found || low <= c && c <= high
			p += 3
		default:
			found = found || pattern[p] == c
			p++
		}
	}
	return p, found != negated
}
