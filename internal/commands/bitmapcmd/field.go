package bitmapcmd

import (
	"bytes"

	"shoal/internal/data/bitmap"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

const (
	errFieldType engine.Error = "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is."
	errOverflow  engine.Error = "ERR Invalid OVERFLOW type specified"
	errReadOnly  engine.Error = "ERR BITFIELD_RO only supports the GET subcommand"
)

var bitField = &engine.Spec{
	Name: "BITFIELD", Arity: -2, Flags: engine.Write | engine.DenyOOM, Group: engine.Bitmaps,
	Keys:       engine.FirstKey(engine.RW | engine.Reads | engine.Updates | engine.VariableFlags),
	AccessOf:   fieldAccess,
	Summary:    "Reads, sets and increments integers of any width inside a string.",
	Difference: "With `OVERFLOW SAT`, setting a signed field to a number near -2^63 gives the field's lowest value. Valkey gives its highest.",
	Run:        runOperations,
}

var bitFieldRO = &engine.Spec{
	Name: "BITFIELD_RO", Arity: -2, Flags: engine.ReadOnly | engine.Fast, Group: engine.Bitmaps,
	Keys:    engine.FirstKey(engine.RO | engine.Reads),
	Summary: "Reads integers of any width inside a string.",
	Run:     runOperations,
}

type verb uint8

const (
	get verb = iota
	set
	increment
)

type operation struct {
	verb     verb
	field    bitmap.Field
	operand  int64
	overflow bitmap.Overflow
}

func runOperations(c *engine.Call) error {
	operations, err := parseOperations(c)
	if err != nil {
		return err
	}
	needed := 0
	for _, op := range operations {
		if op.verb != get {
			needed = max(needed, op.field.Size())
		}
	}
	key, fetch := c.Args[1], c.Get
	if needed > 0 {
		if c.Spec.Flags&engine.Write == 0 {
			return errReadOnly
		}
		fetch = c.Edit
	}
	v, _, err := fetch(key, value.String)
	if err != nil {
		return err
	}
	if err := c.CheckGrowth(len(v.Bytes), needed); err != nil {
		return err
	}
	changed := needed > len(v.Bytes)
	if changed {
		v.Bytes = c.Keys.Resize(key, needed)
	}
	c.Reply.Array(len(operations))
	for _, op := range operations {
		if op.verb != get {
			c.Keys.Overwriting(v.Bytes[op.field.Offset/8 : op.field.Size()])
		}
		changed = op.apply(v.Bytes, c.Reply) || changed
	}
	if changed {
		c.Keys.Put(key, v)
		c.Notify(onSetBit, key)
	}
	return nil
}

func (op operation) apply(b []byte, reply *resp.Writer) (changed bool) {
	old := op.field.Get(b)
	stored, shown, fits := old, old, true
	switch op.verb {
	case get:
	case set:
		stored, fits = op.field.Fit(op.operand, op.overflow)
	case increment:
		stored, fits = op.field.Add(old, op.operand, op.overflow)
		shown = stored
	}
	if !fits {
		reply.Null()
		return false
	}
	if stored != old {
		op.field.Set(b, stored)
	}
	reply.Int(shown)
	return stored != old
}

func parseOperations(c *engine.Call) (operations []operation, err error) {
	overflow := bitmap.Wrap
	for i := 2; i < len(c.Args); {
		op, left := operation{overflow: overflow}, len(c.Args)-i-1
		switch {
		case c.Is(i, "OVERFLOW") && left >= 1:
			if overflow, err = parseOverflow(c.Args[i+1]); err != nil {
				return nil, err
			}
			i += 2
			continue
		case c.Is(i, "GET") && left >= 2:
		case c.Is(i, "SET") && left >= 3:
			op.verb = set
		case c.Is(i, "INCRBY") && left >= 3:
			op.verb = increment
		default:
			return nil, engine.ErrSyntax
		}
		if op.field, err = parseField(c, c.Args[i+1], c.Args[i+2]); err != nil {
			return nil, err
		}
		if i += 3; op.verb != get {
			if op.operand, err = c.Int(i); err != nil {
				return nil, err
			}
			i++
		}
		operations = append(operations, op)
	}
	return operations, nil
}

func parseOverflow(arg []byte) (bitmap.Overflow, error) {
	switch {
	case engine.Is(arg, "WRAP"):
		return bitmap.Wrap, nil
	case engine.Is(arg, "SAT"):
		return bitmap.Saturate, nil
	case engine.Is(arg, "FAIL"):
		return bitmap.Fail, nil
	}
	return 0, errOverflow
}

// parseField reads a type such as "u8", and an offset in bits or, after "#", in fields.
func parseField(c *engine.Call, kind, offset []byte) (f bitmap.Field, err error) {
	if len(kind) == 0 || kind[0] != 'i' && kind[0] != 'u' {
		return f, errFieldType
	}
	f.Signed = kind[0] == 'i'
	width, ok := resp.ParseInt(kind[1:])
	if !ok || width < 1 || width > 64 || width == 64 && !f.Signed {
		return f, errFieldType
	}
	f.Width = int(width)
	unit := 1
	offset, inFields := bytes.CutPrefix(offset, []byte("#"))
	if inFields {
		unit = f.Width
	}
	f.Offset, err = parseOffset(c, offset, unit)
	return f, err
}

// fieldAccess says that BITFIELD changes its key only with SET or INCRBY.
func fieldAccess(args [][]byte) engine.Access {
	for _, arg := range args[2:] {
		if engine.Is(arg, "SET") || engine.Is(arg, "INCRBY") {
			return engine.RW | engine.Reads | engine.Updates
		}
	}
	return engine.RO | engine.Reads
}
