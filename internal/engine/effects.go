package engine

import (
	"shoal/internal/base/database"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

const (
	multiRecord = "*1\r\n$5\r\nMULTI\r\n"
	execRecord  = "*1\r\n$4\r\nEXEC\r\n"
	// maxKeptEffects bounds the buffer that a worker keeps between commands.
	maxKeptEffects = 1 << 20
)

// effects gathers what one command or transaction puts into the log.
type effects struct {
	wanted bool
	count  int
	// db is the worker's selected database, and first and last are those of the effects.
	db          *database.ID
	first, last database.ID
	// The first is not copied while it is alone and came in the log's own form.
	borrowed []byte
	encoded  resp.Writer // starts with multiRecord
}

func (e *effects) add(r *Request) {
	if e.count == 0 && len(r.Raw) > 0 && r.Raw[0] == '*' && !r.spec.disguised {
		e.count, e.borrowed, e.first, e.last = 1, r.Raw, *e.db, *e.db
		return
	}
	w := e.start(len(r.Args))
	for _, arg := range r.Args {
		w.Bulk(arg)
	}
}

func (e *effects) start(arguments int) *resp.Writer {
	if !e.wanted {
		return nil
	}
	if e.count == 0 || e.borrowed != nil {
		e.encoded.Buf = append(append(e.encoded.Buf[:0], multiRecord...), e.borrowed...)
		e.borrowed = nil
	}
	if e.count == 0 {
		e.first = *e.db
	} else if e.last != *e.db {
		e.encoded.Buf = database.AppendSelect(e.encoded.Buf, *e.db)
	}
	e.last = *e.db
	e.count++
	e.encoded.Array(arguments)
	return &e.encoded
}

// commit appends the effects to the log, as a transaction if there are several.
func (e *effects) commit(log *replog.Log) (end replog.Position, wrote bool) {
	if e.count == 0 {
		return 0, false
	}
	end = log.AppendIn(e.first, e.last, e.record())
	e.drop()
	return end, true
}

// record returns the effects in the log's form. With several, drop must follow.
func (e *effects) record() []byte {
	switch {
	case e.borrowed != nil:
		return e.borrowed
	case e.count == 1:
		return e.encoded.Buf[len(multiRecord):]
	}
	e.encoded.Buf = append(e.encoded.Buf, execRecord...)
	return e.encoded.Buf
}

func (e *effects) drop() {
	if e.count, e.borrowed = 0, nil; cap(e.encoded.Buf) > maxKeptEffects {
		e.encoded.Buf = nil
	}
}
