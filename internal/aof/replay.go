package aof

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"shoal/internal/replog"
	"shoal/internal/resp"
)

const readSize = 256 << 10

// replay applies the records of one file after another. A record is a command,
// an annotation or a whole transaction.
type replay struct {
	apply func(args [][]byte) error
	// mark is where the data stands, and previous where it stood before the
	// last change of id.
	mark, previous replog.Mark

	parser resp.Parser
	args   [][]byte
}

// run reads commands that start at the given offset of their file. It returns
// the offset after the last whole record.
func (r *replay) run(in io.Reader, offset int64) (int64, error) {
	r.parser = resp.Parser{MaxBulk: math.MaxUint32}
	buf := make([]byte, 0, readSize)
	// buf opens with scanned bytes of a transaction whose EXEC has not come yet.
	scanned := 0
	for {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, len(buf))
		}
		n, err := in.Read(buf[len(buf):cap(buf)])
		if n == 0 && errors.Is(err, io.EOF) {
			return offset, checkTorn(buf[scanned:], offset+int64(scanned))
		} else if n == 0 && err != nil {
			return offset, err
		}
		buf = buf[:len(buf)+n]
		done := 0
		for {
			length, err := r.parse(buf[scanned:])
			if err != nil {
				return offset, errorAt(offset+int64(scanned), err)
			}
			if length == 0 {
				break
			}
			inTransaction := scanned > done
			scanned += length
			switch {
			case !inTransaction && !r.is("MULTI"):
				err = r.act(buf[done:scanned])
			case inTransaction && r.is("EXEC"):
				err = r.transaction(buf[done:scanned])
			default:
				continue
			}
			if err != nil {
				return offset, errorAt(offset+int64(done), err)
			}
			done = scanned
		}
		if done > 0 {
			buf, scanned, offset = buf[:copy(buf, buf[done:])], scanned-done, offset+int64(done)
		}
	}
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
	return len(r.args) == 1 && bytes.EqualFold(r.args[0], []byte(name))
}

// act carries out what parse has just read from raw.
func (r *replay) act(raw []byte) error {
	if len(r.args) > 0 {
		r.mark.Offset += int64(len(raw))
		return r.apply(r.args)
	}
	mark, ok, err := parseMark(raw)
	if ok {
		if mark.ID != r.mark.ID {
			r.previous = r.mark
		}
		r.mark = mark
	}
	return err
}

func (r *replay) transaction(raw []byte) error {
	for len(raw) > 0 {
		length, _ := r.parse(raw) // It has been parsed before.
		if err := r.act(raw[:length]); err != nil {
			return err
		}
		raw = raw[length:]
	}
	return nil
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
		parser, last := resp.Parser{MaxBulk: math.MaxUint32}, tail[i+2:]
		if args, length, _ := parser.Parse(last, nil); length == len(last) && len(args) > 0 {
			return errorAt(offset, errors.New("a command runs past the end of the file, and over the commands after it"))
		}
		before = before[:i]
	}
	return nil
}
