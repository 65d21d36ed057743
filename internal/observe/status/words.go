package status

import (
	"fmt"
	"strconv"
	"strings"

	"shoal/internal/topology"
)

// plain escapes whatever in a node's text could move a terminal's cursor or break a line.
func plain(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// spell writes a set of slots in full.
func spell(set topology.SlotSet) string { return strings.Join(set.Strings(), ",") }

// some lists the first few of many things.
func some(things []string) string {
	const most = 4
	if len(things) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(things[:most-1], ", "), len(things)-most+1)
	}
	if last := len(things) - 1; last > 0 {
		return strings.Join(things[:last], ", ") + " and " + things[last]
	}
	return strings.Join(things, "")
}

// Count writes a number with its noun.
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
