package engine

import (
	"fmt"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// LogFilter picks the writes to some slots out of the log of a node in a cluster.
type LogFilter struct {
	table  *Table
	own    *slotTable
	parser resp.Parser
	args   [][]byte
	plan   plan
	// A transaction's MULTI is passed on with its first command that is.
	inTransaction, opened bool
	// db is the database that the log has selected. passed is the one that the output has.
	db, passed database.ID
}

// NewLogFilter returns a filter that starts between two transactions, where the log has
// selected a database. Its output starts in database 0.
func (e *Engine) NewLogFilter(ranges []slots.Range, db database.ID) *LogFilter {
	return &LogFilter{table: e.table, own: tableOf(ranges), db: db, parser: resp.Parser{MaxBulk: config.MaxBulkLen}}
}

// Filter reads the whole commands at the start of p, appends those that it picks
// to dst, and returns how much it read. The rest must be offered again, with more
// after it. A write to every slot gives ErrFlushed.
func (f *LogFilter) Filter(dst, p []byte) (_ []byte, n int, _ error) {
	for {
		args, length, err := f.parser.Parse(p[n:], f.args[:0])
		if length == 0 {
			return dst, n, err
		}
		raw := p[n : n+length]
		f.args = args
		switch db, selects := database.Selected(args); {
		case len(args) == 0:
		case selects:
			f.db = db
		case Is(args[0], "MULTI"):
			f.inTransaction = true
		case Is(args[0], "EXEC"):
			if f.opened {
				dst = append(dst, raw...)
			}
			f.inTransaction, f.opened = false, false
		default:
			picked, err := f.picks(args)
			if err != nil {
				return dst, n, err
			}
			if picked {
				dst = f.pass(dst, raw)
			}
		}
		n += length
	}
}

func (f *LogFilter) pass(dst, raw []byte) []byte {
	if f.inTransaction && !f.opened {
		dst, f.opened = append(dst, multiRecord...), true
	}
	if f.passed != f.db {
		dst, f.passed = database.AppendSelect(dst, f.db), f.db
	}
	return append(dst, raw...)
}

func (f *LogFilter) picks(args [][]byte) (bool, error) {
	spec, err := f.table.Find(args)
	switch {
	case err != nil:
		return false, fmt.Errorf("the log holds %.40q: %w", args[0], err)
	case spec.Flags&(Write|MayWrite) == 0:
		return false, nil
	case spec.firstKey > 0:
		return f.own[slots.Of(args[spec.firstKey])], nil
	}
	f.plan.reset()
	f.plan.add(&Request{Args: args, spec: spec})
	if len(f.plan.slots) == 0 && spec.Flags&WholeKeyspace != 0 {
		return false, ErrFlushed
	}
	return len(f.plan.slots) > 0 && f.own[f.plan.slots[0]], nil
}
