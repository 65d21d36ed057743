package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"shoal/internal/config"
	"shoal/internal/data"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/lzf"
)

// A DUMP payload is a value's code and content, then a footer: the version in
// two bytes and the checksum in eight.
const (
	checksumSize = 8
	footerSize   = 2 + checksumSize
)

// ErrFooter refuses a payload that is damaged or from an unknown version.
var ErrFooter = errors.New("the payload's version or checksum is wrong")

// payloadWriter is kept between payloads, since for a small one its memory costs more than the writing.
type payloadWriter struct {
	encoder    *rdbwire.Encoder
	compressor lzf.Compressor
	buf        bytes.Buffer
}

// maxKeptValue bounds the values after which one is kept, and so its buffers.
const maxKeptValue = 1 << 20

var payloadWriters = sync.Pool{New: func() any {
	w := new(payloadWriter)
	w.encoder = rdbwire.NewEncoder(&w.buf, nil)
	return w
}}

// AppendPayload appends what DUMP returns for a value, in Redis's form if they differ.
func AppendPayload(dst []byte, v value.Value, compress bool) []byte {
	return AppendPayloadAs(dst, v, compress, config.RedisRDB)
}

// AppendPayloadAs is AppendPayload for either form.
func AppendPayloadAs(dst []byte, v value.Value, compress bool, line config.RDBFormat) []byte {
	w, _ := payloadWriters.Get().(*payloadWriter)
	out, f := w.encoder, datatype.Common
	if w.buf = *bytes.NewBuffer(dst); compress {
		out.Reset(&w.compressor)
	} else {
		out.Reset(nil)
	}
	if v.Form == value.Extended {
		f = formatFor(v.Type, line)
	}
	out.Byte(byte(codeOf(v, f)))
	writeValue(out, v, f)
	finishPayload(out, f)
	dst, w.buf = w.buf.Bytes(), bytes.Buffer{}
	if len(v.Bytes) <= maxKeptValue && (v.Object == nil || v.Object.Size() <= maxKeptValue) {
		payloadWriters.Put(w)
	}
	return dst
}

func finishPayload(out *rdbwire.Encoder, f format) {
	out.Raw([]byte{byte(f), 0})
	_ = out.Finish() // It writes to a bytes.Buffer, which does not fail.
}

// openPayload checks the footer, and returns a reader of what is before it.
func openPayload(payload []byte) (input, error) {
	size := len(payload) - footerSize
	if size < 0 {
		return input{}, ErrFooter
	}
	version, summed := format(binary.LittleEndian.Uint16(payload[size:])), len(payload)-checksumSize
	if !known(version) || rdbwire.Checksum(0, payload[:summed]) != binary.LittleEndian.Uint64(payload[summed:]) {
		return input{}, ErrFooter
	}
	return input{Reader: datatype.Reader{Decoder: rdbwire.DecoderOf(payload[:size]), Format: version}}, nil
}

// IsExtended reports whether a payload has an encoding that version 11 lacks.
func IsExtended(payload []byte) bool { return len(payload) > 0 && data.Extends(code(payload[0])) }

// ReadPayload returns the value in a DUMP payload. Its Bytes may point into the
// payload; its Object lives in heap, and the caller must store or free it.
func ReadPayload(payload []byte, heap *value.Heap, settings *config.Settings) (value.Value, error) {
	in, err := openPayload(payload)
	if err != nil {
		return value.Value{}, err
	}
	in.Heap, in.Settings = heap, settings
	v := in.value(code(in.Byte()))
	if isEmpty(v) {
		in.Fail(errors.New("an empty collection"))
	}
	return v, in.Err()
}
