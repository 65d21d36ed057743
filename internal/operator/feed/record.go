package feed

import (
	"fmt"
	"slices"
	"sync"

	"shoal/internal/base/database"
	"shoal/internal/commands/datacmd"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// record is one command or transaction of a shard's log, or news of its link.
type record struct {
	// begin is its offset, and end the position after it.
	begin int64
	end   position
	effects
	// At most one of these is set. They are rare, so a record stays small.
	mark    *logmark.Mark
	attempt *attempt
	// start says that the link is up, and gone that the shard had left the cluster by that survey.
	start *feedwire.Start
	gone  *survey
}

// effects are the changes in a record, or in a shard's share of a transaction.
type effects struct {
	commands []Command
	// rare is nil for most.
	rare *rareEffects
}

type rareEffects struct {
	// asked commands come after those of all other shards.
	asked []Command
	// split slots were flushed or swapped on a shard that had only some of their keys.
	split topology.SlotSet
}

func (e *effects) rarely() *rareEffects {
	if e.rare == nil {
		e.rare = new(rareEffects)
	}
	return e.rare
}

// attempt is a record of a transaction across shards.
type attempt struct {
	kind twophase.RecordKind
	id   twophase.ID
	// share is set for Prepared, and participants for Committed.
	share        effects
	participants []topology.ShardID
	// decided, for Resolved, is at or after the time of the home's commit. It is 0 if there was none.
	decided logmark.Time
}

var commandTable = sync.OnceValue(func() *engine.Table {
	return engine.NewTable(slices.Concat(datacmd.Commands(), dumpcmd.Commands(nil)))
})

// AppendKeys appends the keys of a command that was of the kind OnKeys. They are elements of args.
func AppendKeys(dst, args [][]byte) ([][]byte, error) {
	spec, err := commandTable().Find(args)
	if err != nil {
		return dst, fmt.Errorf("the log holds %.40q, which a newer release of this tool may know: %w", args[0], ErrMalformed)
	}
	return spec.AppendKeys(dst, args), nil
}

// slab hands out slices from few allocations. It never takes one back, since they are the caller's to keep.
type slab[T any] []T

// spare returns an empty slice to append to. keep must get the result before the next call.
func (s *slab[T]) spare() []T {
	const size, least = 512, 16
	if cap(*s) < least {
		*s = make([]T, 0, size)
	}
	return *s
}

func (s *slab[T]) keep(used []T) []T {
	if len(used) <= cap(*s) {
		*s = (*s)[len(used):len(used):cap(*s)]
	}
	return slices.Clip(used)
}

// decoder turns a log's commands into records.
type decoder struct {
	parser resp.Parser
	words  slab[[]byte]
	slab   slab[Command]
	db     database.ID

	// The rest describes the record that is being read.
	record
	inTransaction, moving, asked bool
	scope                        *logmark.Mark
	decided                      logmark.Time
}

func newDecoder(db database.ID) *decoder {
	return &decoder{parser: resp.Parser{MaxBulk: config.MaxBulkLen}, db: db}
}

// next takes the command at the start of p, and returns its length, or 0 if it is not whole.
// It keeps p. Outside a transaction, finish must follow.
func (d *decoder) next(p []byte) (int, error) {
	args, length, err := d.parser.Parse(p, d.words.spare())
	if err != nil {
		return 0, fmt.Errorf("%w: %w", err, ErrMalformed)
	}
	if length == 0 || len(args) == 0 {
		return length, nil
	}
	return length, d.take(d.words.keep(args))
}

// finish returns the record, and begins the next.
func (d *decoder) finish() record {
	done := d.record
	if done.commands != nil {
		done.commands = d.slab.keep(done.commands)
	}
	if done.attempt != nil {
		done.attempt.decided = d.decided
	}
	d.record, d.moving, d.asked, d.scope, d.decided = record{}, false, false, nil, 0
	return done
}

func (d *decoder) take(args [][]byte) (err error) {
	is := func(name string) bool { return engine.Is(args[0], name) }
	c := Command{DB: d.db, Args: args}
	switch db, selects := database.Selected(args); {
	case selects:
		d.db = db
		return nil
	case is("MULTI"), is("EXEC"):
		d.inTransaction = is("MULTI")
		return nil
	case is("PING") && len(args) == 2:
		return d.takeNote(args[1])
	case d.moving, is("PING"), is("REPLCONF"), is("PUBLISH"), is("SPUBLISH"):
		return nil
	case is("SCRIPT"), is("FUNCTION"):
		c.Kind = OnCatalog
	case is("FLUSHALL"), is("CLUSTER") && len(args) > 2 && !engine.Is(args[len(args)-1], "SELECTED"):
		c.Kind, c.Slots = FlushAll, d.takeScope(args)
	case is("FLUSHDB"), is("CLUSTER") && len(args) > 2:
		c.Kind, c.Slots = FlushDB, d.takeScope(args)
	case is("SWAPDB"):
		c.Kind, c.Slots = SwapDB, d.takeScope(args)
	default:
		if c.Keys, err = AppendKeys(d.words.spare(), args); err != nil || len(c.Keys) == 0 {
			return err
		}
		c.Keys = d.words.keep(c.Keys)
	}
	switch {
	case d.asked:
		d.rarely().asked = append(d.rarely().asked, c)
	case d.commands == nil:
		d.commands = append(d.slab.spare(), c)
	default:
		d.commands = append(d.commands, c)
	}
	return nil
}

// takeScope returns the slots of a flush.
func (d *decoder) takeScope(args [][]byte) topology.SlotSet {
	scope := d.scope
	if d.scope = nil; scope == nil {
		if n, ok := resp.ParseInt(args[min(2, len(args)-1)]); ok && engine.Is(args[0], "CLUSTER") && n >= 0 && n < slots.Count {
			return topology.SlotSet{{First: slots.Slot(n), Last: slots.Slot(n)}}
		}
		scope = &logmark.Mark{Split: topology.AllSlots()} // It was prepared before the log had marks.
	}
	if len(scope.Split) > 0 {
		d.rarely().split = d.rarely().split.Union(scope.Split)
	}
	return scope.Slots
}

// takeNote takes the argument of a PING.
func (d *decoder) takeNote(text []byte) error {
	if twophase.IsRecord(text) {
		return d.takeAttempt(text)
	}
	if !logmark.Is(text) {
		return nil
	}
	m, err := logmark.Parse(text)
	if err != nil {
		return fmt.Errorf("a mark: %w", ErrMalformed)
	}
	switch m.Kind {
	case logmark.Moving, logmark.Moved:
		d.moving = m.Kind == logmark.Moving
	case logmark.Asked, logmark.Answered:
		d.asked = m.Kind == logmark.Asked
	case logmark.Scope:
		d.scope = &m
	case logmark.Decided:
		d.decided = m.After
	default:
		d.mark = &m
	}
	return nil
}

func (d *decoder) takeAttempt(text []byte) error {
	r, err := twophase.ParseRecord(text)
	if err != nil {
		return fmt.Errorf("a record of a transaction across shards: %w", ErrMalformed)
	}
	d.attempt = &attempt{kind: r.Kind, id: r.ID, participants: r.Participants}
	if r.Kind != twophase.Prepared {
		return nil
	}
	// A Prepared record stands alone, so this decoder is free for its share.
	prepared, own := d.attempt, d.db
	d.db = r.Share.First
	for rest := r.Share.Effects; len(rest) > 0; {
		n, err := d.next(rest)
		if n == 0 || err != nil {
			return fmt.Errorf("the effects of a transaction across shards: %w", ErrMalformed)
		}
		rest = rest[n:]
	}
	prepared.share = d.finish().effects
	d.attempt, d.db = prepared, own
	return nil
}

// slotsOf returns the slots that commands work on.
func slotsOf(commands []Command) topology.SlotSet {
	var ranges []slots.Range
	for _, c := range commands {
		for _, key := range c.Keys {
			ranges = append(ranges, slots.Range{First: slots.Of(key), Last: slots.Of(key)})
		}
		ranges = append(ranges, c.Slots...)
	}
	return topology.NewSlotSet(ranges...)
}
