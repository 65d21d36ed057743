// Package words splits a line into arguments by Redis's quoting rules, which
// inline requests and redis.conf share. It imports nothing from the rest of Shoal.
package words

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const spaces = " \t\r\n\v\f"

// ErrQuotes reports a quote that is never closed.
var ErrQuotes = errors.New("unbalanced quotes")

// ErrComment explains the refusal of a line of a file that has a # after its first word.
var ErrComment = errors.New("if a comment starts at the #, move it to a line of its own")

// Split returns the words of a line. Double quotes take C's escapes, and single
// quotes only \'. Quoted and bare parts that touch make one word.
func Split(line string) ([]string, error) {
	var words []string
	for line = strings.TrimLeft(line, spaces); line != ""; line = strings.TrimLeft(line, spaces) {
		var word []byte
		var quote byte
		for line != "" && (quote != 0 || strings.IndexByte(spaces, line[0]) < 0) {
			c, used := line[0], 1
			switch {
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			case quote == '"' && c == '\\' && len(line) > 1, quote == '\'' && strings.HasPrefix(line, `\'`):
				c, used = unescape(line)
				fallthrough
			default:
				word = append(word, c)
			}
			line = line[used:]
		}
		if quote != 0 {
			return nil, ErrQuotes
		}
		words = append(words, string(word))
	}
	return words, nil
}

// unescape reads the backslash sequence at the start of s.
func unescape(s string) (c byte, used int) {
	if s[1] == 'x' && len(s) >= 4 {
		if n, err := strconv.ParseUint(s[2:4], 16, 8); err == nil {
			return byte(n), 4
		}
	}
	if i := strings.IndexByte("nrtba", s[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return s[1], 2
}

// Quote returns a word in a form that Split reads back, on one line.
func Quote(word string) string {
	if word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
		return word
	}
	quoted := []byte{'"'}
	for _, c := range []byte(word) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\x%02x`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + `"`
}
