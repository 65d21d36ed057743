package changes

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"shoal/internal/base/database"
	"shoal/internal/topology"
	"shoal/slots"
)

const bufferSize = 64 << 10

// line is what docs/changes.md describes.
type line struct {
	Type    string          `json:"type"`
	Time    time.Time       `json:"time,omitzero"`
	DB      *database.ID    `json:"db,omitempty"`
	Keys    []any           `json:"keys,omitempty"`
	Command []any           `json:"command,omitempty"`
	Slots   [][2]slots.Slot `json:"slots,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	More    bool            `json:"more,omitempty"`
	Partial bool            `json:"partial,omitempty"`
	Cursor  string          `json:"cursor,omitempty"`
}

// binary is a word that a JSON string could not hold exactly.
type binary struct {
	Base64 []byte `json:"base64"`
}

// wordsOf gives each word as a string or as binary.
func wordsOf(words [][]byte) []any {
	spelled := make([]any, len(words))
	for i, word := range words {
		if utf8.Valid(word) {
			spelled[i] = string(word)
		} else {
			spelled[i] = binary{word}
		}
	}
	return spelled
}

func pairs(set topology.SlotSet) (all [][2]slots.Slot) {
	for _, span := range set {
		all = append(all, [2]slots.Slot{span.First, span.Last})
	}
	return all
}

// output takes lines from any goroutine. After an error it writes nothing more, and flush returns that too.
type output struct {
	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *json.Encoder
	err     error
}

func newOutput(w io.Writer) *output {
	o := &output{buffer: bufio.NewWriterSize(w, bufferSize)}
	o.encoder = json.NewEncoder(o.buffer)
	o.encoder.SetEscapeHTML(false)
	return o
}

// write keeps lines together.
func (o *output) write(lines ...line) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := 0; i < len(lines) && o.err == nil; i++ {
		lines[i].Time = lines[i].Time.UTC()
		o.err = o.encoder.Encode(&lines[i])
	}
}

func (o *output) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

func (o *output) flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = cmp.Or(o.err, o.buffer.Flush())
	return o.err
}
