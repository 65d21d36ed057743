package lua

import (
	"fmt"
	"strings"
)

// token is a byte for itself, or one of these.
type token int

const (
	tokenAnd token = 256 + iota
	tokenBreak
	tokenDo
	tokenElse
	tokenElseIf
	tokenEnd
	tokenFalse
	tokenFor
	tokenFunction
	tokenIf
	tokenIn
	tokenLocal
	tokenNil
	tokenNot
	tokenOr
	tokenRepeat
	tokenReturn
	tokenThen
	tokenTrue
	tokenUntil
	tokenWhile
	tokenEllipsis
	tokenConcat
	tokenEq
	tokenGe
	tokenLe
	tokenNe
	tokenNumber
	tokenName
	tokenString
	tokenEOF
)

var tokenNames = strings.Fields(`and break do else elseif end false for function if in local nil not or repeat
	return then true until while ... .. == >= <= ~= <number> <name> <string> <eof>`)

// reserved lists the words and the longer operators by their first bytes.
var reserved = func() (table [256][]token) {
	for t := tokenAnd; t <= tokenNe; t++ {
		first := t.String()[0]
		table[first] = append(table[first], t)
	}
	return table
}()

func (t token) String() string {
	switch {
	case t >= tokenAnd:
		return tokenNames[t-tokenAnd]
	case t < ' ' || t == 127:
		return fmt.Sprintf("char(%d)", int(t))
	}
	return string([]byte{byte(t)})
}

// lexer is at one token of the source.
type lexer struct {
	source, name string
	start, at    int // of the token, and after it
	// line is where the token ends, and lastLine where the one before it does.
	line, lastLine int32

	token  token
	text   string // of a name or a string
	number float64
}

// syntaxError is the panic that ends a compilation.
type syntaxError string

func (e syntaxError) Error() string { return string(e) }

func (l *lexer) refuse(message string) {
	panic(syntaxError(fmt.Sprintf("%s:%d: %s", shortName(l.name, syntaxNameSize), l.line, message)))
}

func (l *lexer) refuseNear(message, near string) {
	near, _, _ = strings.Cut(near, "\x00")
	l.refuse(message + " near '" + near + "'")
}

// fail refuses the present token.
func (l *lexer) fail(message string) {
	switch spelling := l.source[l.start:l.at]; {
	case l.token == 0:
		l.refuse(message)
	case l.token == tokenString && spelling[0] != '[':
		l.refuseNear(message, spelling[:1]+l.text+spelling[:1])
	case l.token == tokenString:
		bracket := strings.IndexByte(spelling[1:], '[') + 2
		l.refuseNear(message, spelling[:bracket]+l.text+spelling[len(spelling)-bracket:])
	case l.token == tokenName || l.token == tokenNumber:
		l.refuseNear(message, spelling)
	}
	l.refuseNear(message, l.token.String())
}

// peek returns a byte ahead, or 0 past the end.
func (l *lexer) peek(ahead int) byte {
	if i := l.at + ahead; i < len(l.source) {
		return l.source[i]
	}
	return 0
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }
func isDigit(c byte) bool { return c-'0' <= 9 }
func isWord(c byte) bool  { return c|0x20-'a' < 26 || isDigit(c) || c == '_' }

// skipBreak passes a line break, of one byte or of two different ones.
func (l *lexer) skipBreak() {
	if isBreak(l.peek(1)) && l.peek(1) != l.peek(0) {
		l.at++
	}
	l.at++
	l.line++
}

func (l *lexer) skipSpace() {
	for {
		switch c := l.peek(0); {
		case c == ' ' || c == '\t' || c == '\v' || c == '\f':
			l.at++
		case isBreak(c):
			l.skipBreak()
		case c == '-' && l.peek(1) == '-':
			l.at += 2
			if level, ok := l.bracket('['); ok {
				l.long(level, "comment")
			} else if end := strings.IndexAny(l.source[l.at:], "\r\n"); end >= 0 {
				l.at += end
			} else {
				l.at = len(l.source)
			}
		default:
			return
		}
	}
}

func (l *lexer) advance() {
	l.lastLine = l.line
	l.skipSpace()
	l.start = l.at
	switch c := l.peek(0); {
	case l.at == len(l.source):
		l.token = tokenEOF
	case isDigit(c) || c == '.' && isDigit(l.peek(1)):
		l.numeral()
	case isWord(c):
		l.word()
	case c == '"' || c == '\'':
		l.token, l.text = tokenString, l.quoted(c)
	default:
		l.symbol(c)
	}
}

func (l *lexer) skipWord() {
	at := l.at
	for at < len(l.source) && isWord(l.source[at]) {
		at++
	}
	l.at = at
}

func (l *lexer) word() {
	l.skipWord()
	l.token, l.text = tokenName, l.source[l.start:l.at]
	for _, t := range reserved[l.text[0]] {
		if tokenNames[t-tokenAnd] == l.text {
			l.token = t
		}
	}
}

func (l *lexer) symbol(c byte) {
	if level, ok := l.bracket('['); ok {
		l.token, l.text = tokenString, l.long(level, "string")
		return
	} else if level > 0 {
		l.refuseNear("invalid long string delimiter", l.source[l.at:l.at+1+level])
	}
	for _, t := range reserved[c] {
		if spelling := tokenNames[t-tokenAnd]; strings.HasPrefix(l.source[l.at:], spelling) {
			l.token = t
			l.at += len(spelling)
			return
		}
	}
	l.token = token(c)
	l.at++
}

func (l *lexer) numeral() {
	for isDigit(l.peek(0)) || l.peek(0) == '.' {
		l.at++
	}
	if l.peek(0)|0x20 == 'e' && (l.peek(1) == '+' || l.peek(1) == '-') {
		l.at += 2
	}
	l.skipWord()
	var ok bool
	l.token = tokenNumber
	if l.number, ok = ParseNumber([]byte(l.source[l.start:l.at])); !ok {
		l.fail("malformed number")
	}
}

// bracket counts the equals signs after a bracket, and says whether another follows them.
func (l *lexer) bracket(c byte) (level int, ok bool) {
	if l.peek(0) != c {
		return 0, false
	}
	for l.peek(1+level) == '=' {
		level++
	}
	return level, l.peek(1+level) == c
}

// long reads a string or a comment in long brackets.
func (l *lexer) long(level int, what string) string {
	if l.at += level + 2; isBreak(l.peek(0)) {
		l.skipBreak()
	}
	var text []byte
	for l.at < len(l.source) {
		if closing, ok := l.bracket(']'); ok && closing == level {
			l.at += level + 2
			return string(text)
		} else if isBreak(l.peek(0)) {
			text = append(text, '\n')
			l.skipBreak()
		} else {
			text = append(text, l.peek(0))
			l.at++
		}
	}
	l.refuseNear("unfinished long "+what, "<eof>")
	return ""
}

func (l *lexer) quoted(quote byte) string {
	var text []byte // up to the last escape
	for l.at++; ; {
		from := l.at
		for l.at < len(l.source) && l.peek(0) != quote && l.peek(0) != '\\' && !isBreak(l.peek(0)) {
			l.at++
		}
		switch plain := l.source[from:l.at]; {
		case l.at == len(l.source):
			l.refuseNear("unfinished string", "<eof>")
		case l.peek(0) == '\\':
			text = l.escape(append(text, plain...))
		case l.peek(0) != quote:
			l.refuseNear("unfinished string", string(quote)+string(text)+plain)
		default:
			l.at++
			return string(text) + plain
		}
	}
}

func (l *lexer) escape(text []byte) []byte {
	l.at++
	switch c := l.peek(0); {
	case l.at == len(l.source):
		return text
	case isBreak(c):
		l.skipBreak()
		return append(text, '\n')
	case isDigit(c):
		code := 0
		for end := l.at + 3; l.at < end && isDigit(l.peek(0)); l.at++ {
			code = code*10 + int(l.peek(0)-'0')
		}
		if code > 255 {
			l.refuseNear("escape sequence too large", l.source[l.start:l.start+1]+string(text))
		}
		return append(text, byte(code))
	default:
		if i := strings.IndexByte("abfnrtv", c); i >= 0 {
			c = "\a\b\f\n\r\t\v"[i]
		}
		l.at++
		return append(text, c)
	}
}

// accept passes the token if it is t.
func (l *lexer) accept(t token) bool {
	found := l.token == t
	if found {
		l.advance()
	}
	return found
}

func (l *lexer) expect(t token) {
	if !l.accept(t) {
		l.fail("'" + t.String() + "' expected")
	}
}

// closing expects the token that ends what another has opened at a line.
func (l *lexer) closing(t, opener token, line int32) {
	if l.token != t && line != l.line {
		l.fail(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", t, opener, line))
	}
	l.expect(t)
}

func (l *lexer) identifier() string {
	name := l.text
	l.expect(tokenName)
	return name
}
