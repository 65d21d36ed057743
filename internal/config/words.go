package config

import (
	"errors"
	"strconv"
	"strings"
)

const blanks = " \t\v\f"

var errQuotes = errors.New("unbalanced quotes")

// splitWords splits a line of redis.conf. Double quotes take \n, \r, \t, \b, \a
// and \xHH; single quotes take only \'.
func splitWords(line string) ([]string, error) {
	var words []string
	for line = strings.TrimLeft(line, blanks); line != ""; line = strings.TrimLeft(line, blanks) {
		end := strings.IndexAny(line, blanks+`"'`)
		if end < 0 {
			end = len(line)
		}
		word := line[:end]
		line = line[end:]
		if line != "" && (line[0] == '"' || line[0] == '\'') {
			quoted, rest, closed := unquote(line)
			if !closed || rest != "" && strings.IndexByte(blanks, rest[0]) < 0 {
				return nil, errQuotes
			}
			word, line = word+quoted, rest
		}
		words = append(words, word)
	}
	return words, nil
}

// unquote reads from an opening quote to its closing one.
func unquote(line string) (word, rest string, closed bool) {
	quote := line[0]
	var out []byte
	for i := 1; i < len(line); i++ {
		c := line[i]
		switch {
		case c == quote:
			return string(out), line[i+1:], true
		case c != '\\' || i+1 == len(line):
		case quote == '"':
			var length int
			c, length = unescape(line[i+1:])
			i += length
		case line[i+1] == quote:
			c = quote
			i++
		}
		out = append(out, c)
	}
	return "", "", false
}

// unescape reads what follows a backslash.
func unescape(escape string) (c byte, length int) {
	if len(escape) >= 3 && escape[0] == 'x' {
		if n, err := strconv.ParseUint(escape[1:3], 16, 8); err == nil {
			return byte(n), 3
		}
	}
	if i := strings.IndexByte("nrtba", escape[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return escape[0], 1
}
