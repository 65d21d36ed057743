package topkeys

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"shoal/internal/base/words"
)

// HotKeys are the hottest first.
type HotKeys []HotKey

// table lines up rows whose cells end in tabs. The key goes last, since it may be long.
func table(heading string, rows []string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(columns, "%s\n%s\n", heading, strings.Join(rows, "\n")) // A strings.Builder does not fail.
	_ = columns.Flush()
	return text.String()
}

// String writes a table for a terminal. A key is quoted as redis-cli reads it, if it is not plain ASCII.
func (keys HotKeys) String() string {
	if len(keys) == 0 {
		return "No key stands out in the last seconds.\n"
	}
	rate := func(perSecond float64) string {
		if perSecond > 0 && perSecond < 10 {
			return fmt.Sprintf("%.1f", perSecond)
		}
		return humanize.Comma(int64(perSecond))
	}
	var rows []string
	for _, k := range keys {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.1f%%\t%d\t%s\t%s",
			rate(k.PerSecond), rate(k.WritesPerSecond), humanize.IBytes(uint64(k.BytesPerSecond)), 100*k.Share, k.Slot, words.Quote(k.Master), words.Quote(k.Key)))
	}
	return table("OPS/S\tWRITES/S\tTRAFFIC/S\tOF NODE\tSLOT\tMASTER\tKEY", rows)
}

// String writes both rankings for a terminal.
func (big BigKeys) String() string {
	if len(big.ByMemory) == 0 {
		return "No keys were found.\n"
	}
	text := "By memory\n" + sizes(big.ByMemory)
	if len(big.ByLength) > 0 {
		text += "\nCollections by length\n" + sizes(big.ByLength)
	}
	return text
}

func sizes(keys []BigKey) string {
	var rows []string
	for _, k := range keys {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%d\t%s\t%s",
			humanize.IBytes(uint64(k.Bytes)), humanize.Comma(k.Length), words.Quote(k.Type), k.Slot, words.Quote(k.Master), words.Quote(k.Key)))
	}
	return table("MEMORY\tLENGTH\tTYPE\tSLOT\tMASTER\tKEY", rows)
}
