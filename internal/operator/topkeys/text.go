package topkeys

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"shoal/internal/base/database"
	"shoal/internal/base/words"
	"shoal/internal/wire/remote"
)

// HotKeys are the hottest first.
type HotKeys []HotKey

// row is a key, and the cells before it, which tabs separate.
type row struct {
	cells string
	key   database.Key
	cut   remote.Cut
}

// table lines up rows. The key goes last, since it may be long. Databases are shown if any is not 0.
func table(heading string, rows []row) string {
	numbered := slices.ContainsFunc(rows, func(r row) bool { return r.key.DB != 0 })
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(cells, db, key string) {
		if numbered {
			cells += "\t" + db
		}
		_, _ = fmt.Fprintf(columns, "%s\t%s\n", cells, key) // A strings.Builder does not fail.
	}
	line(heading, "DB", "KEY")
	for _, r := range rows {
		line(r.cells, r.key.DB.String(), words.Quote(r.key.Name)+r.cut.Rest(len(r.key.Name)))
	}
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
	var rows []row
	for _, k := range keys {
		rows = append(rows, row{fmt.Sprintf("%s\t%s\t%s\t%.1f%%\t%d\t%s",
			rate(k.PerSecond), rate(k.WritesPerSecond), humanize.IBytes(uint64(k.BytesPerSecond)), 100*k.Share, k.Slot, words.Quote(k.Master)), database.Key{DB: k.DB, Name: k.Key}, k.Cut})
	}
	return table("OPS/S\tWRITES/S\tTRAFFIC/S\tOF NODE\tSLOT\tMASTER", rows)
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
	var rows []row
	for _, k := range keys {
		rows = append(rows, row{fmt.Sprintf("%s\t%s\t%s\t%d\t%s",
			humanize.IBytes(uint64(k.Bytes)), humanize.Comma(k.Length), words.Quote(k.Type), k.Slot, words.Quote(k.Master)), database.Key{DB: k.DB, Name: k.Key}, k.Cut})
	}
	return table("MEMORY\tLENGTH\tTYPE\tSLOT\tMASTER", rows)
}
