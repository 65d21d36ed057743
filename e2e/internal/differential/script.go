package differential

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/wire"
)

// toleratedInScript is how many differences a script shows before it gives up. Its
// lines depend less on each other than a generator's, which stops at the first.
const toleratedInScript = 20

var marksByName = map[string]Mark{
	"@unordered": Unordered, "@pairs": Pairs, "@random": Random, "@any": Any,
	"@seconds": Seconds, "@millis": Millis, "@approx": Approx,
}

// RunScript runs a script file, once in each protocol.
func RunScript(t *testing.T, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	config := Config{}
	var steps []step
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		place := fmt.Sprintf("%s:%d:", path, i+1)
		args, err := wire.Split(line)
		switch {
		case err != nil:
			t.Fatal(place, err)
		case len(args) == 3 && args[0] == "@config":
			config[args[1]] = args[2]
		case len(args) > 0:
			mark, args := cutMarks(args)
			steps = append(steps, step{args, mark, place})
		}
	}
	play := func(s *Session) {
		s.tolerated = toleratedInScript
		skips := false
		for _, step := range steps {
			s.place = step.place
			switch {
			case step.is("@one-node"), step.is("@also-proxy"):
				skips = step.is("@one-node") && s.AcrossShards()
			case !skips:
				s.interpret(step.mark, step.args[0], step.args[1:])
			}
		}
		s.place = ""
	}
	if run(t, config, 0, play) && !steps[0].is("@one-node") {
		runAcrossShards(t, config, 0, 2, play)
	}
}

func cutMarks(args []string) (Mark, []string) {
	var all Mark
	for ; len(args) > 1; args = args[1:] {
		if mark, found := marksByName[args[0]]; found {
			all = all.And(mark)
		} else if fields, found := strings.CutPrefix(args[0], "@ignore="); found {
			all = all.And(Ignoring(strings.Split(fields, ",")...))
		} else {
			break
		}
	}
	return all, args
}

func (s *Session) interpret(mark Mark, word string, args []string) {
	switch {
	case !strings.HasPrefix(word, "@"):
		s.DoAs(mark, append([]string{word}, args...)...)
	case word == "@conn" && len(args) == 1:
		s.Use(args[0])
	case word == "@scan" && len(args) > 2:
		cursorAt, err := strconv.Atoi(args[0])
		s.check(err)
		s.Scan(mark, cursorAt, args[1:]...)
	case word == "@await" && len(args) > 1:
		s.Await(args[0], args[1:]...)
	case word == "@differs" && len(args) > 1:
		s.Differs(args[0], args[1:]...)
	case word == "@block" && len(args) > 0:
		s.Block(args...)
	case word == "@raw" && len(args) == 1:
		s.Raw(args[0])
	case word == "@receive" && len(args) == 0:
		s.Receive(mark)
	case word == "@closed" && len(args) == 0:
		s.Closed()
	case word == "@compare" && len(args) == 0:
		s.CompareData()
	default:
		s.t.Fatalf("%s %s with %d arguments is not a script line", s.place, word, len(args))
	}
}
