package table_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// samples are the values of the arguments for which "1" will not do, by name.
var samples = map[string]string{
	"script": "return 1", "encoding": "u8", "error-rate": "0.1", "capacity": "100", "type": "string", "numvertices": "3", "digest": "0123456789abcdef",
}

// forms returns requests' arguments among which each option stands once: first the
// shortest form, and then those that differ from it in one place.
func forms(arguments []wire.Reply) [][]string {
	all := [][]string{nil}
	for _, a := range arguments {
		own := formsOf(a)
		shortest := all[0]
		for i := range all {
			all[i] = slices.Concat(all[i], own[0])
		}
		for _, other := range own[1:] {
			all = append(all, slices.Concat(shortest, other))
		}
	}
	return all
}

func formsOf(a wire.Reply) (all [][]string) {
	switch parts := a.Field("arguments").Elems; a.Field("type").Text {
	case "pure-token":
		all = [][]string{nil}
	case "block":
		all = forms(parts)
	case "oneof":
		for _, choice := range parts {
			all = append(all, formsOf(choice)...)
		}
	default:
		all = [][]string{{cmp.Or(samples[a.Field("name").Text], "1")}}
	}
	if token := a.Field("token").Text; token != "" {
		for i := range all {
			all[i] = slices.Concat([]string{token}, all[i])
		}
	}
	if slices.Contains(a.Field("flags").Strings(), "optional") {
		all = slices.Insert(all, 0, nil)
	}
	return all
}

func TestEachCommandHasASyntaxThatFitsItsArity(t *testing.T) {
	shoal := proc.Run(t, proc.Options{})
	table := commands{}.add(shoal.Must(t, "COMMAND"))
	for name, described := range docsOf(t, shoal) {
		if len(described.Field("subcommands").Elems) > 0 {
			continue
		}
		if !described.Field("arguments").IsAggregate() {
			t.Errorf("%s has no line in internal/commands/tablecmd/syntax.txt", name)
			continue
		}
		arity, _ := table[name].Elems[1].Int()
		for _, form := range forms(described.Field("arguments").Elems) {
			if n := int64(len(strings.Fields(name)) + len(form)); n != arity && (arity > 0 || n < -arity) {
				t.Errorf("%s %v does not fit the arity %d", name, form, arity)
			}
		}
	}
}

var misread = regexp.MustCompile(`(?i)syntax error|wrong number of arg|unknown (sub|arg|opt)|unsupported option|unrecognized`)

// dependent are the forms that are refused for want of another option, or for their values.
var dependent = regexp.MustCompile(`^(ZRANGE(STORE 1)? 1 1 1 LIMIT|X(ADD|TRIM) 1 \w+ 1 LIMIT)`)

// The missing options are reckoned from the syntax, so it must not promise more than there is.
func TestCommandsOnKeysTakeWhatTheirSyntaxSays(t *testing.T) {
	shoal := proc.Run(t, proc.Options{})
	conn, table, tried := shoal.Connect(t), commands{}.add(shoal.Must(t, "COMMAND")), 0
	for name, described := range docsOf(t, shoal) {
		if hasKeys := len(table[name].Elems[8].Elems) > 0; !hasKeys || name == "MIGRATE" || name == "RESTORE-PIECE" || strings.HasSuffix(name, "SUBSCRIBE") {
			continue
		}
		for _, form := range forms(described.Field("arguments").Elems) {
			request := slices.Concat(strings.Fields(name), form)
			// In a transaction nothing blocks.
			replies, err := conn.Pipeline([][]string{{"FLUSHALL"}, {"MULTI"}, request, {"EXEC"}})
			if err != nil {
				t.Fatal(err)
			}
			line, got := strings.Join(request, " "), replies[2].String()+replies[3].String()
			if tried++; misread.MatchString(got) && !dependent.MatchString(line) {
				t.Errorf("%s: %s", line, got)
			}
		}
	}
	if tried < 400 {
		t.Errorf("only %d forms were tried", tried)
	}
}
