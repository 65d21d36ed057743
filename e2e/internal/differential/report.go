package differential

import (
	"fmt"
	"slices"
	"strings"

	"shoal/e2e/internal/wire"
)

const (
	shownCommands = 25  // of those that touched the key
	shownBytes    = 300 // of a command or a reply
)

// report is what a session needs to explain a difference.
type report struct {
	place   string // of the script line being run
	history [][]string
	// tolerated is how many more differences are shown before the run ends.
	tolerated int
}

// Failf reports a difference that a generator's own check found in a command.
func (s *Session) Failf(command []string, format string, args ...any) {
	s.fail(step{args: command, place: s.place}, fmt.Sprintf(format, args...))
}

func (s *Session) fail(step step, detail string) {
	message := fmt.Sprintf("%s %.*s\n  %s", step.place, shownBytes, wire.Format(step.args), detail)
	if step.place == "" {
		message += "\ncommands that touched the key:\n" + s.touching(step.args)
	}
	s.t.Error(message)
	if s.tolerated--; s.tolerated < 0 {
		s.t.FailNow()
	}
}

// touching lists the latest commands that name a key of the given one.
func (s *Session) touching(command []string) string {
	keys := slices.DeleteFunc(slices.Clone(command), func(arg string) bool { return !s.keys[arg] })
	if len(keys) == 0 && len(command) > 1 {
		keys = command[1:2]
	}
	var lines []string
	for _, args := range slices.Backward(s.history) {
		if len(lines) == shownCommands {
			break
		}
		if slices.ContainsFunc(args[1:], func(arg string) bool { return slices.Contains(keys, arg) }) {
			lines = append(lines, fmt.Sprintf("  %.*s", shownBytes, wire.Format(args)))
		}
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}

// contrast shows two replies, from shortly before where they part.
func contrast(nameA string, a wire.Reply, nameB string, b wire.Reply) string {
	x, y := a.String(), b.String()
	common := 0
	for common < min(len(x), len(y)) && x[common] == y[common] {
		common++
	}
	if cut := common - shownBytes/2; cut > 0 {
		x, y = "…"+x[cut:], "…"+y[cut:]
	}
	return fmt.Sprintf("%-7s %.*s\n  %-7s %.*s", nameA+":", shownBytes, x, nameB+":", shownBytes, y)
}
