package tablecmd

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"shoal/internal/engine"
)

// syntaxFile has lines of "NAME, NAME: syntax". In a syntax, a word in lower case
// stands for a value and any other is typed as it is. (a b) is a group, [a b] an
// optional one, | parts the choices of a group, and ... repeats what it follows.
//
//go:embed syntax.txt
var syntaxFile string

// syntaxes holds them by full name.
var syntaxes = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(syntaxFile) {
		if names, syntax, found := strings.Cut(line, ":"); found && line[0] != '#' {
			for name := range strings.SplitSeq(strings.ToLower(names), ", ") {
				all[strings.ReplaceAll(name, " ", "|")] = strings.TrimSpace(syntax)
			}
		}
	}
	return all
})

// syntaxOf returns what follows a command's name, if that is known.
func syntaxOf(s *engine.Spec) (syntax string, known bool) {
	syntax, known = syntaxes()[s.FullName()]
	return syntax, known || s.Arity == 1+strings.Count(s.FullName(), "|")
}

// kind is the type of an argument in COMMAND DOCS.
type kind string

const (
	pureToken kind = "pure-token"
	oneOf     kind = "oneof"
	block     kind = "block"
	key       kind = "key"
)

// valueKinds tell a value's type by the end of its name. Any other is a string.
var valueKinds = []struct {
	kind  kind
	names *regexp.Regexp
}{
	{key, regexp.MustCompile(`\b(key|source|destination)$`)},
	{"pattern", regexp.MustCompile(`\bpattern$`)},
	{"unix-time", regexp.MustCompile(`^unix-`)},
	{"double", regexp.MustCompile(`\b(duration|height|increment|latitude|longitude|radius|rate|score|timeout|weight|width)$`)},
	{"integer", regexp.MustCompile(`\b(amount|bits?|capacity|client-id|count|cursor|db|end|epoch|factor|frequency|index|length|` +
		`(milli)?seconds|num\w+|offset|port|protocol|rank|slot|start|ttl)$`)},
}

// argument is one of COMMAND DOCS.
type argument struct {
	kind        kind
	name, token string
	// tokenRepeats means that each repetition has the token.
	optional, repeats, tokenRepeats bool
	// parts are those of a block, or the choices of a oneOf.
	parts []argument
}

var syntaxWord = regexp.MustCompile(`\.\.\.|[\[\]()|]|[^\s\[\]()|.]+`)

// parser holds the words of a syntax that are yet to be read.
type parser []string

func parseSyntax(syntax string) []argument {
	p := parser(syntaxWord.FindAllString(syntax, -1))
	return p.sequence()
}

func (p *parser) take(word string) bool {
	found := len(*p) > 0 && (*p)[0] == word
	if found {
		*p = (*p)[1:]
	}
	return found
}

// sequence reads up to the end of a choice. A token joins the value that it introduces.
func (p *parser) sequence() (all []argument) {
	for len(*p) > 0 && !slices.Contains([]string{"|", ")", "]"}, (*p)[0]) {
		next := p.argument()
		if n := len(all) - 1; n >= 0 && all[n].kind == pureToken && !all[n].optional && next.token == "" && !next.optional {
			next.token, all = all[n].token, all[:n]
		}
		all = append(all, next)
	}
	return all
}

func (p *parser) argument() (a argument) {
	word := (*p)[0]
	switch *p = (*p)[1:]; {
	case word == "(":
		a = p.group(")")
	case word == "[":
		a = p.group("]")
		a.optional = true
	case word[0] < 'a' || word[0] > 'z':
		a = argument{kind: pureToken, name: strings.ToLower(word), token: word}
	default:
		a = argument{kind: kindOf(word), name: word}
	}
	if p.take("...") {
		a.repeats, a.tokenRepeats = true, a.token != ""
	}
	return a
}

func (p *parser) group(end string) argument {
	choices := []argument{joined(block, p.sequence(), "-")}
	for p.take("|") {
		choices = append(choices, joined(block, p.sequence(), "-"))
	}
	p.take(end)
	return joined(oneOf, choices, "-or-")
}

// joined makes one argument of several, named after the first two.
func joined(k kind, parts []argument, separator string) argument {
	if len(parts) == 1 {
		return parts[0]
	}
	return argument{kind: k, name: parts[0].name + separator + parts[1].name, parts: parts}
}

func kindOf(name string) kind {
	for _, k := range valueKinds {
		if k.names.MatchString(name) {
			return k.kind
		}
	}
	return "string"
}
