package dumpcmd

import (
	"bytes"
	"errors"

	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/persistence/rebuild"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

const (
	// largeValue is the size from which a value takes milliseconds to encode or decode.
	largeValue = 1 << 20
	// piecesInFlight bounds what the target's other writers queue behind.
	piecesInFlight = 8
)

var errNoPieces = errors.New("the target does not take pieces")

// pinLarge pins the values that are to travel in pieces.
func (m *migration) pinLarge(c *engine.Call) map[string]*storage.Pin {
	pins := map[string]*storage.Pin{}
	for _, key := range m.keys {
		if pin := c.Keys.Pin(key, largeValue); pin != nil {
			pins[string(key)] = pin
		}
	}
	return pins
}

// stage sends large values ahead. Nothing has moved until send names their keys.
func (m *migration) stage(to *link, pins map[string]*storage.Pin) error {
	m.staged = map[string][]byte{}
	for key, pin := range pins {
		staging := storage.StagingKey(slots.Of([]byte(key)))
		switch err := sendPieces(to, []byte(key), staging, pin.Value); {
		case errors.Is(err, errNoPieces):
			return nil
		case err != nil:
			return err
		}
		m.staged[key] = staging
	}
	return nil
}

// sendPieces returns once the target has accepted every piece. One that refuses
// the first, as Redis does, is to be offered the value whole.
func sendPieces(to *link, key, staging []byte, v value.Value) error {
	var (
		encoder    rebuild.Encoder
		request    []byte
		unanswered int
		place      = "FIRST"
	)
	v.ExpireAt = 0
	erase := resp.AppendCommand(nil, []byte("DEL"), staging)
	err := encoder.Encode(staging, v, func(piece []byte) error {
		if bytes.Equal(piece, erase) { // The name is new.
			return nil
		}
		request = resp.AppendCommand(request[:0], []byte("RESTORE-PIECE"), key, staging, []byte(place), piece)
		if err := to.write(request); err != nil {
			return err
		}
		if place == "FIRST" {
			place = "NEXT"
			err := to.read()
			if err != nil && !errors.Is(err, errRead) {
				return errNoPieces
			}
			return err
		}
		if unanswered < piecesInFlight {
			unanswered++
			return nil
		}
		return to.read()
	})
	for ; err == nil && unanswered > 0; unanswered-- {
		err = to.read()
	}
	return err
}
