package replay

import (
	"bytes"
	"strconv"
	"strings"

	"shoal/internal/base/database"
	"shoal/internal/persistence/rdb"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// A Batch is Full at either size. The cluster's readers may wait for as long as one runs.
const (
	fullBytes    = 1 << 20
	fullCommands = 8192
)

// Batch is writes that are to take effect together. The zero Batch is empty. One that has had AddHeld needs Close.
type Batch struct {
	// records start in database 0, and leave db selected.
	records  []byte
	commands int
	db       database.ID
	// highest is the highest database that they use.
	highest database.ID
	// flushes means that some remove or move keys that they do not name.
	flushes bool
	// largest is the size of the largest record, and largestSlot that of its first argument.
	largest     int
	largestSlot slots.Slot
	catalog     [][]string
	payloads    rdb.PayloadReader
	// keepsHeld has AddHeld leave a time that looks held as it is.
	keepsHeld bool
}

// Command returns the arguments of a command.
func Command(words ...string) [][]byte {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	return args
}

// Empty reports whether the batch has no write.
func (b *Batch) Empty() bool { return b.commands == 0 }

// Full reports whether the batch should be committed before it gets more.
func (b *Batch) Full() bool { return b.commands >= fullCommands || len(b.records) >= fullBytes }

// Reset empties the batch.
func (b *Batch) Reset() {
	if b.records = b.records[:0]; cap(b.records) > 4*fullBytes {
		b.records = nil
	}
	b.commands, b.db, b.highest, b.flushes, b.largest, b.catalog = 0, 0, 0, false, 0, nil
}

// Close frees the batch.
func (b *Batch) Close() { _ = b.payloads.Close() } // it only unmaps memory

func is(arg []byte, word string) bool {
	return len(arg) == len(word) && strings.EqualFold(string(arg), word)
}

// Add copies a write, or a change of the scripts or functions, as a log has it.
func (b *Batch) Add(db database.ID, args [][]byte) {
	b.commands++
	switch name := args[0]; {
	case is(name, "SCRIPT"), is(name, "FUNCTION"):
		b.amend(args)
		return
	case is(name, "FLUSHALL"), is(name, "FLUSHDB"), is(name, "CLUSTER"):
		b.flushes = true
	case is(name, "SWAPDB"):
		b.flushes = true
		b.uses(args[1:])
	case is(name, "MOVE") && len(args) == 3:
		b.uses(args[2:])
	case is(name, "COPY") && len(args) > 3:
		b.uses(args[3:])
	}
	if db != b.db {
		b.records, b.db, b.highest = database.AppendSelect(b.records, db), db, max(b.highest, db)
	}
	start := len(b.records)
	if b.records = resp.AppendCommand(b.records, args...); len(b.records)-start > max(b.largest, maxPiece) {
		b.largest, b.largestSlot = len(b.records)-start, slots.Of(args[min(1, len(args)-1)])
	}
}

// uses notes the numbers among some arguments as databases.
func (b *Batch) uses(args [][]byte) {
	for _, arg := range args {
		if n, ok := resp.ParseInt(arg); ok && n > 0 {
			b.highest = max(b.highest, database.ID(min(n, database.Max)))
		}
	}
}

// amend spells a change of the catalog so that it can be repeated. A library that the source loaded replaces any of its name.
func (b *Batch) amend(args [][]byte) {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = string(arg)
	}
	if len(args) > 2 && is(args[0], "FUNCTION") {
		switch last := args[len(args)-1]; {
		case is(args[1], "LOAD"):
			words = []string{"FUNCTION", "LOAD", "REPLACE", string(last)}
		case is(args[1], "RESTORE") && !bytes.EqualFold(last, []byte("FLUSH")):
			words = append(words[:3], "REPLACE")
		}
	}
	b.catalog = append(b.catalog, words)
}

// AddFlush deletes the keys of some slots in one database or, if that is nil, in all.
func (b *Batch) AddFlush(set topology.SlotSet, db *database.ID) {
	in, whole, option := b.db, "FLUSHALL", "ASYNC"
	if db != nil {
		in, whole, option = *db, "FLUSHDB", "SELECTED"
	}
	if set.Len() == slots.Count {
		b.Add(in, Command(whole))
		return
	}
	for _, span := range set {
		for slot := range span.All() {
			b.Add(in, Command("CLUSTER", "FLUSHSLOT", strconv.Itoa(int(slot)), option))
		}
	}
}
