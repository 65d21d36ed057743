package dumpcmd

import (
	"bytes"
	"context"
	"errors"

	"shoal/internal/command"
	"shoal/internal/rebuild"
	"shoal/internal/resp"
	"shoal/internal/value"
	"shoal/slots"
	"shoal/storage"
)

const (
	// largeValue is the size from which a value takes milliseconds to encode or decode.
	largeValue = 1 << 20
	// piecesInFlight bounds what the target's other writers queue behind.
	piecesInFlight = 8
)

var (
	errNoPieces = errors.New("the target does not take pieces")
	// errDeposed gives way to the redirection that the command then gets.
	errDeposed = command.Error("ERR This node became a replica during the migration")
)

// prepare returns a link on which the target has just answered, and sends the
// large values ahead, in pieces. Outside a transaction the slots are unlocked
// meanwhile, and only the writers of those values wait. Nothing has moved until
// send names the keys.
func (m *migration) prepare(ctx context.Context, c *command.Call, links *Links) (used *link, err error) {
	if !c.MayStepAside() {
		return links.open(ctx, m.target, m.timeout)
	}
	pins := map[string]*storage.Pin{}
	for _, key := range m.keys {
		if pin := c.Keys.Pin(key, largeValue); pin != nil {
			pins[string(key)] = pin
			defer pin.Release()
		}
	}
	refusal := c.StepAside(ctx, func() {
		if used, err = links.open(ctx, m.target, m.timeout); err != nil {
			return
		}
		defer used.use(ctx, m.timeout)()
		m.staged = map[string][]byte{}
		for key, pin := range pins {
			staging := storage.StagingKey(slots.Of([]byte(key)))
			if err = sendPieces(c.Engine, used, []byte(key), staging, pin.Value); err != nil {
				return
			}
			m.staged[key] = staging
		}
	})
	if refusal != nil || errors.Is(err, errNoPieces) {
		err = refusal
	}
	if err != nil {
		if used != nil {
			used.close()
		}
		return nil, err
	}
	m.keys = present(c, m.keys)
	for key, pin := range pins {
		if !c.Keys.Holds([]byte(key), pin) {
			delete(m.staged, key)
		}
	}
	return used, nil
}

// sendPieces returns once the target has accepted every piece. One that refuses
// the first, as Redis does, is to be offered the value whole.
func sendPieces(engine *command.Engine, to *link, key, staging []byte, v value.Value) error {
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
		if engine.Control.State().Replica { // Its master's writes must not wait for the pin.
			return errDeposed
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
