package hashcmd

import (
	"slices"

	"shoal/internal/data/dict"
	"shoal/internal/engine"
)

func getsAndSets() []*engine.Spec {
	const fast = engine.Write | engine.Fast
	return []*engine.Spec{{
		Name: "HGETDEL", Arity: -5, Member: 4, Flags: fast, Keys: engine.FirstKey(engine.RW | engine.Reads | engine.Deletes),
		Run: hgetdel, Summary: "Returns the values of fields, and removes them.",
	}, {
		Name: "HGETEX", Arity: -5, Member: 6, Flags: fast, Keys: engine.FirstKey(engine.RW | engine.Reads | engine.Updates),
		Refine: engine.When(getSyntax.givesTime, engine.Recent), Difference: latestTime,
		Run: hgetex, Summary: "Returns the values of fields, and sets when they expire.",
	}, {
		Name: "HSETEX", Arity: -6, Member: 6, Flags: fast | engine.DenyOOM, Keys: engine.FirstKey(engine.RW | engine.Inserts),
		Refine: engine.When(setSyntax.givesTime, engine.Recent), Difference: latestTime,
		Run: hsetex, Summary: "Sets fields of a hash, and when they expire.",
	}}
}

// option is a set of the options of HGETEX and HSETEX.
type option uint16

const (
	ex option = 1 << iota
	px
	exAt
	pxAt
	persist
	keepTTL
	ifNoField
	ifEveryField
	ifNoKey
	ifKey

	timed    = ex | px | exAt | pxAt
	lifetime = timed | persist | keepTTL
)

// optionWords gives each option the group of which a request may have only one.
var optionWords = [...]struct {
	word          string
	option, group option
	form          engine.TimeForm
}{
	{"EX", ex, lifetime, engine.EX},
	{"PX", px, lifetime, engine.PX},
	{"PXAT", pxAt, lifetime, engine.PXAT},
	{"EXAT", exAt, lifetime, engine.EXAT},
	{word: "PERSIST", option: persist, group: lifetime},
	{word: "KEEPTTL", option: keepTTL, group: lifetime},
	{word: "FNX", option: ifNoField, group: ifNoField | ifEveryField},
	{word: "FXX", option: ifEveryField, group: ifNoField | ifEveryField},
	{word: "NX", option: ifNoKey, group: ifNoKey | ifKey},
	{word: "XX", option: ifKey, group: ifNoKey | ifKey},
}

// syntax is that of HGETEX or HSETEX.
type syntax struct {
	takes option
	// width is the number of arguments for each field.
	width int
}

var (
	getSyntax = syntax{timed | persist, 1}
	setSyntax = syntax{^persist, 2}
)

// find returns an index into optionWords, or -1.
func (s syntax) find(arg []byte) int {
	for i := range optionWords {
		if o := &optionWords[i]; s.takes&o.option != 0 && engine.Is(arg, o.word) {
			return i
		}
	}
	return -1
}

type request struct {
	given  option
	fields [][]byte
	// time is the argument of a timed option.
	time []byte
	form engine.TimeForm
}

func (s syntax) parse(args [][]byte, r *request) error {
	options, fields, miscounted := cutFields(args[2:], s.width, func(arg []byte) bool { return s.find(arg) >= 0 })
	for ; len(options) > 0; options = options[1:] {
		i := s.find(options[0])
		if i < 0 {
			return engine.ErrSyntax
		}
		o := &optionWords[i]
		if r.given |= o.option; r.given&o.group != o.option || o.option&timed != 0 && len(options) == 1 {
			return engine.ErrSyntax
		}
		if o.option&timed != 0 {
			options, r.time, r.form = options[1:], options[1], o.form
		}
	}
	r.fields = fields
	return miscounted
}

func (s syntax) givesTime(args [][]byte) bool {
	if i := s.find(args[2]); i >= 0 && optionWords[i].option&timed != 0 { // as most requests do
		return true
	}
	var r request
	return s.parse(args, &r) == nil && r.given&timed != 0
}

// open reads the request but for its time, which Valkey looks at last, and opens the hash.
func (s syntax) open(c *engine.Call, r *request, h *edited) error {
	if err := s.parse(c.Args, r); err != nil {
		return err
	}
	return h.open(c, r.fields, s.width)
}

// deadline returns 0 if the request gives no time.
func (r *request) deadline(c *engine.Call) (int64, error) {
	if r.given&timed == 0 {
		return 0, nil
	}
	return parseDeadline(c, r.time, r.form)
}

func hgetdel(c *engine.Call) error {
	fields, err := onlyFields(c, errFieldCount)
	if err != nil {
		return err
	}
	var h edited
	if err := h.open(c, fields, 1); err != nil {
		return err
	}
	if taken := h.take(c, fields); len(taken) > 0 {
		h.save(c, onDelete)
		logPlain(c, "HDEL", taken)
	}
	return nil
}

// take replies with the values of fields as it deletes them, and returns those that were there.
func (h *edited) take(c *engine.Call, fields [][]byte) (taken [][]byte) {
	c.Reply.Array(len(fields))
	for _, field := range fields {
		if writeValue(c.Reply, h.Find(field)); h.Delete(field) {
			taken = append(taken, field)
		}
	}
	return taken
}

func hgetex(c *engine.Call) error {
	var r request
	var h edited
	if err := getSyntax.open(c, &r, &h); err != nil {
		return err
	}
	deadline, err := r.deadline(c)
	if err != nil {
		return err
	}
	if isPast(c, deadline) {
		h.saveRetimed(c, h.take(c, r.fields), deadline)
		return nil
	}
	if err := writeValues(c, &h.Hash, r.fields); err != nil || r.given == 0 {
		return err
	}
	retimed := make([][]byte, 0, few)
	for _, field := range r.fields {
		if h.retime(c, h.Find(field), field, deadline) == changed {
			retimed = append(retimed, field)
		}
	}
	h.saveRetimed(c, retimed, deadline)
	return nil
}

// allows reports whether the conditions of HSETEX hold.
func (r *request) allows(h *edited) bool {
	if r.given&ifNoKey != 0 && h.Len() > 0 || r.given&ifKey != 0 && h.Len() == 0 {
		return false
	}
	for i := 0; i < len(r.fields) && r.given&(ifNoField|ifEveryField) != 0; i += 2 {
		if found := h.Find(r.fields[i]) != nil; found != (r.given&ifEveryField != 0) {
			return false
		}
	}
	return true
}

func hsetex(c *engine.Call) error {
	var r request
	var h edited
	if err := setSyntax.open(c, &r, &h); err != nil {
		return err
	}
	if !r.allows(&h) {
		c.Reply.Int(0)
		return nil
	}
	deadline, err := r.deadline(c)
	if err != nil {
		return err
	}
	switch c.Reply.Int(1); {
	case isPast(c, deadline):
		h.setExpired(c, r.fields, deadline)
	case r.given&keepTTL != 0 && h.Expires():
		for pair := range slices.Chunk(r.fields, 2) {
			h.PutUntil(pair[0], pair[1], deadlineOf(h.Find(pair[0])))
		}
		h.save(c, onSet)
		if w := startLog(c, "HSETEX", 3+len(r.fields)); w != nil {
			w.BulkString("KEEPTTL")
			writeFields(w, r.fields, 2)
		}
	default:
		h.Expect(len(r.fields) / 2)
		for i := 0; i < len(r.fields); i += 2 {
			h.PutUntil(r.fields[i], r.fields[i+1], deadline)
		}
		if h.save(c, onSet); deadline != 0 {
			c.Notify(onExpire, c.Args[1])
		}
		logSet(c, r.fields, deadline)
	}
	return nil
}

func deadlineOf(r dict.Record) int64 {
	if r == nil {
		return 0
	}
	return r.Deadline()
}

// setExpired does what setting fields that expire at once comes to, with the events of each step.
func (h *edited) setExpired(c *engine.Call, pairs [][]byte, deadline int64) {
	var gone [][]byte
	for i := 0; i < len(pairs); i += 2 {
		if h.Delete(pairs[i]) {
			gone = append(gone, pairs[i])
		}
	}
	key := c.Args[1]
	c.Notify(onSet, key)
	c.Notify(onExpire, key)
	if h.saveRetimed(c, gone, deadline); len(gone) > 0 {
		return
	}
	if c.Notify(onExpired, key); h.Len() == 0 {
		c.Notify(engine.Deleted, key)
		c.VoidLease(key)
	}
}
