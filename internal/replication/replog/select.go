package replog

import (
	"math"

	"shoal/internal/base/database"
	"shoal/internal/wire/resp"
)

// SelectedAfter returns the database that whole records end in, given the one that they begin in.
func SelectedAfter(records []byte, db database.ID) database.ID {
	parser := resp.Parser{MaxBulk: math.MaxInt32}
	var args [][]byte
	for length := -1; length != 0; records = records[length:] {
		args, length, _ = parser.Parse(records, args[:0]) // They were parsed as they were logged.
		if next, ok := database.Selected(args); ok {
			db = next
		}
	}
	return db
}

// Restate has the next AppendIn begin with a SELECT, even if the database is the same.
func (l *Log) Restate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.restate = true
}
