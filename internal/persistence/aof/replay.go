package aof

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

const readSize = 256 << 10

// Apply runs whole commands and transactions. After an error, n is where the
// one at fault starts.
type Apply func(commands []byte) (n int, err error)

// replay applies the records of one file after another. A record is a command,
// an annotation or a whole transaction.
type replay struct {
	apply Apply
	// mark is where the data stands, and previous where it stood before the
	// last change of id.
	mark, previous replog.Mark
	// logDB is the log's database at mark. fileDB is that of this file after its whole
	// records, and scannedDB after all that has been scanned.
	logDB, fileDB, scannedDB database.ID

	parser resp.Parser
	args   [][]byte
	// buf starts at offset in its file. It has been applied up to applied, holds
	// whole records up to whole, and sound ones of a transaction up to scanned.
	buf                     []byte
	offset                  int64
	applied, whole, scanned int
	// annotated says that the open transaction has an annotation inside.
	annotated bool
	// marked says that this file has given a mark. One from Redis does not, and
	// its bytes are not those of the replication stream.
	marked bool
	// sum covers the file up to some record's end, at most whole. checked is the
	// offset after the last checksum.
	sum     checksum
	checked int64
}

// run reads size bytes of commands that start at the given offset of their file. It returns
// the offset after the last whole record.
func (r *replay) run(in io.Reader, offset, size int64) (int64, error) {
	if _, err := r.apply(opening(r.fileDB, 0)); err != nil {
		return offset, err
	}
	*r = replay{
		apply: r.apply, mark: r.mark, previous: r.previous, logDB: r.logDB,
		parser: resp.Parser{MaxBulk: math.MaxInt32}, buf: make([]byte, 0, min(size+1, readSize)), offset: offset,
		sum: checksum{offset: offset}, checked: offset,
	}
	for {
		if len(r.buf) == cap(r.buf) {
			r.buf = slices.Grow(r.buf, len(r.buf))
		}
		n, err := in.Read(r.buf[len(r.buf):cap(r.buf)])
		if n == 0 && errors.Is(err, io.EOF) {
			return r.offset, checkTorn(r.buf[r.scanned:], r.offset+int64(r.scanned))
		}
		if r.buf = r.buf[:len(r.buf)+n]; n > 0 {
			err = r.scan()
		}
		if err != nil {
			return r.offset, err
		}
		if done := r.whole; done > 0 {
			r.sumWhole()
			r.buf, r.offset = r.buf[:copy(r.buf, r.buf[done:])], r.offset+int64(done)
			r.applied, r.whole, r.scanned = 0, 0, r.scanned-done
		}
	}
}

// scan applies every whole record in buf.
func (r *replay) scan() error {
	for {
		length, err := r.parse(r.buf[r.scanned:])
		if err != nil {
			return cmp.Or(r.applyWhole(), errorAt(r.offset+int64(r.scanned), err))
		}
		if length == 0 {
			return r.applyWhole()
		}
		if len(r.args) == 0 {
			if err := r.verify(r.buf[r.scanned:][:length]); err != nil {
				return err
			}
		}
		inTransaction := r.scanned > r.whole
		r.scanned += length
		r.annotated = r.annotated || len(r.args) == 0
		db, selects := database.Selected(r.args)
		if selects {
			r.scannedDB = db
		}
		if inTransaction && !r.is("EXEC") || r.is("MULTI") {
			continue
		}
		if err := r.endRecord(len(r.args) > 0 && !selects); err != nil {
			return err
		}
	}
}

// endRecord follows the scan of a whole record, which may be one that changes data.
func (r *replay) endRecord(changes bool) error {
	if changes && !r.marked {
		r.mark = replog.Mark{}
	}
	if r.annotated {
		if err := r.applyAnnotated(); err != nil {
			return err
		}
	}
	if r.whole, r.fileDB = r.scanned, r.scannedDB; r.marked || r.mark.ID == "" {
		r.logDB = r.fileDB
	}
	return nil
}

func (r *replay) sumWhole() { r.sum.add(r.buf[r.sum.offset-r.offset : r.whole]) }

// verify checks the annotation at scanned, if it is a checksum.
func (r *replay) verify(line []byte) error {
	at := r.offset + int64(r.scanned)
	if !isChecksum(line, at) {
		return nil
	}
	r.sumWhole()
	sum := r.sum
	sum.add(r.buf[r.whole:r.scanned])
	var want [maxChecksumLine]byte
	if !bytes.Equal(line, sum.appendTo(want[:0])) {
		return mismatch(r.checked, at)
	}
	r.checked = at + int64(len(line))
	return nil
}

func (r *replay) applyWhole() error {
	commands, offset := r.buf[r.applied:r.whole], r.offset+int64(r.applied)
	r.applied = r.whole
	return r.applyAt(commands, offset)
}

func (r *replay) applyAt(commands []byte, offset int64) error {
	if r.marked {
		r.mark.Offset += int64(len(commands))
	}
	if n, err := r.apply(commands); err != nil {
		return errorAt(offset+int64(n), err)
	}
	return nil
}

// applyAnnotated takes the record that has just been scanned: an annotation, or
// a transaction with some inside, as Redis's timestamps can be.
func (r *replay) applyAnnotated() error {
	if err := r.applyWhole(); err != nil {
		return err
	}
	var commands []byte
	offset := r.offset + int64(r.whole)
	for record := r.buf[r.whole:r.scanned]; len(record) > 0; {
		length, _ := r.parse(record) // It has been parsed before.
		if len(r.args) > 0 {
			commands = append(commands, record[:length]...)
		} else if err := r.annotation(record[:length]); err != nil {
			return errorAt(offset, err)
		}
		record = record[length:]
	}
	r.applied, r.annotated = r.scanned, false
	return r.applyAt(commands, offset)
}

func (r *replay) annotation(line []byte) error {
	mark, ok, err := parseMark(line)
	if ok {
		if mark.ID != r.mark.ID {
			r.previous = r.mark
		}
		r.mark, r.marked = mark, true
	}
	return err
}

func errorAt(offset int64, err error) error { return fmt.Errorf("at offset %d: %w", offset, err) }

// parse reads the command or annotation that opens buf into r.args, and
// returns its length, or 0 if it is not whole.
func (r *replay) parse(buf []byte) (length int, err error) {
	r.args = r.args[:0]
	switch {
	case len(buf) == 0:
		return 0, nil
	case buf[0] == '#':
		if length = bytes.IndexByte(buf, '\n') + 1; length == 0 && len(buf) > resp.MaxLine {
			return 0, errors.New("an annotation has no end")
		}
		return length, nil
	case buf[0] != '*':
		return 0, fmt.Errorf("expected a command, got %.20q", buf)
	}
	if r.args, length, err = r.parser.Parse(buf, r.args); length > 0 && len(r.args) == 0 {
		return 0, errors.New("a command is empty")
	}
	return length, err
}

func (r *replay) is(name string) bool {
	return len(r.args) > 0 && len(r.args[0]) == len(name) && bytes.EqualFold(r.args[0], []byte(name))
}

// checkTorn tells a command that was cut short from one with a damaged length,
// which swallows the sound commands after it: those end just where the file does.
func checkTorn(tail []byte, offset int64) error {
	const candidates = 16
	before := tail
	for range candidates {
		i := bytes.LastIndex(before, []byte("\r\n*"))
		if i < 0 {
			break
		}
		parser, last := resp.Parser{MaxBulk: math.MaxInt32}, tail[i+2:]
		if args, length, _ := parser.Parse(last, nil); length == len(last) && len(args) > 0 {
			return errorAt(offset, errors.New("a command runs past the end of the file, and over the commands after it"))
		}
		before = before[:i]
	}
	return nil
}
