package tablecmd

import (
	"strings"
	"testing"
)

// spell is the inverse of parseSyntax, as the stock clients make a hint.
func spell(arguments []argument, separator string) string {
	var all []string
	for _, a := range arguments {
		text := a.name
		switch a.kind {
		case pureToken:
			text = ""
		case oneOf:
			text = "(" + spell(a.parts, " | ") + ")"
		case block:
			text = "(" + spell(a.parts, " ") + ")"
		default:
		}
		if text = strings.TrimSpace(a.token + " " + text); a.repeats {
			text += "..."
		}
		if a.optional {
			text = "[" + text + "]"
		}
		all = append(all, text)
	}
	return strings.Join(all, separator)
}

func TestEachSyntaxIsReadWhole(t *testing.T) {
	words := strings.NewReplacer("(", "", ")", "", "[", "", "]", "")
	for name, syntax := range syntaxes() {
		got := spell(parseSyntax(syntax), " ")
		balanced := strings.Count(syntax, "(") == strings.Count(syntax, ")") && strings.Count(syntax, "]") == strings.Count(got, "]")
		if words.Replace(got) != words.Replace(syntax) || !balanced {
			t.Errorf("%s: %s\nis read as %s", name, syntax, got)
		}
	}
}

func TestATokenRepeatsOnlyFromInsideTheGroup(t *testing.T) {
	got := parseSyntax("[GET pattern]... [KEYS key...]")
	if get := got[0]; get.token != "GET" || get.kind != "pattern" || !get.optional || !get.repeats || !get.tokenRepeats {
		t.Errorf("got %+v", get)
	}
	if keys := got[1]; keys.token != "KEYS" || keys.kind != key || !keys.optional || !keys.repeats || keys.tokenRepeats {
		t.Errorf("got %+v", keys)
	}
}
