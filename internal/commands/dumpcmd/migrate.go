package dumpcmd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"shoal/internal/engine"
	"shoal/internal/persistence/rdb"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

const (
	keyIndex     = 3
	optionsIndex = 6
	// The target's replies are read after this much, so that neither side's
	// buffers grow with the number of keys.
	batchKeys  = 1024
	batchBytes = 1 << 20
	// grace is how long a migration goes on once its client has left. Breaking off
	// can leave keys on both servers.
	grace = 5 * time.Second
)

const errInterrupted engine.Error = "IOERR this node stopped taking writes during the migration; it keeps the keys, and the target may have copies"

// migration is one MIGRATE.
type migration struct {
	target        target
	timeout       time.Duration
	keep, replace bool
	keys          [][]byte

	held *storage.Reservation
	// staged holds the staging keys of the values that the target has in pieces.
	staged map[string][]byte
	// moved holds the keys that the target has taken.
	moved [][]byte
	// moving means that they stay in the cluster.
	moving bool
	// refusal is the target's first error.
	refusal error
}

func parseMigrate(args [][]byte) (*migration, error) {
	m := &migration{keys: args[keyIndex : keyIndex+1]}
	m.target.address = net.JoinHostPort(string(args[1]), string(args[2]))
	for rest := args[optionsIndex:]; len(rest) > 0; rest = rest[1:] {
		switch option := rest[0]; {
		case engine.Is(option, "COPY"):
			m.keep = true
		case engine.Is(option, "REPLACE"):
			m.replace = true
		case engine.Is(option, "AUTH") && len(rest) > 1:
			m.target.login, rest = string(resp.AppendCommand(nil, []byte("AUTH"), rest[1])), rest[1:]
		case engine.Is(option, "AUTH2") && len(rest) > 2:
			m.target.login, rest = string(resp.AppendCommand(nil, []byte("AUTH"), rest[1], rest[2])), rest[2:]
		case !engine.Is(option, "KEYS"):
			return nil, engine.ErrSyntax
		case len(args[keyIndex]) > 0:
			return nil, engine.Error("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
		default:
			m.keys, rest = rest[1:], rest[:1]
		}
	}
	database, isDatabase := resp.ParseInt(args[4])
	millis, isTimeout := resp.ParseInt(args[5])
	if !isDatabase || !isTimeout {
		return nil, engine.ErrNotInteger
	}
	if m.target.database, m.timeout = database, time.Second; millis > 0 {
		m.timeout = time.Duration(min(millis, math.MaxInt32)) * time.Millisecond
	}
	return m, nil
}

func migratedKeys(dst, args [][]byte) [][]byte {
	m, err := parseMigrate(args)
	if err != nil {
		return dst
	}
	return append(dst, m.keys...)
}

// isLogin reports whether argument i follows AUTH or AUTH2, even in a malformed request.
func isLogin(args [][]byte, i int) bool {
	return i > 1 && (engine.Is(args[i-1], "AUTH") || engine.Is(args[i-1], "AUTH2") || engine.Is(args[i-2], "AUTH2"))
}

func (l *Links) migrate(c *engine.Call) error {
	m, err := parseMigrate(c.Args)
	if err != nil {
		return err
	}
	if m.keys = present(c, m.keys); len(m.keys) == 0 {
		c.Reply.Status("NOKEY")
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer endAfter(c.Context(), grace, cancel)()
	if l.Stopping != nil {
		defer endAfter(l.Stopping, storage.RevokeAfter, cancel)()
	}
	m.held = c.Reserve(m.keys, cancel)
	defer m.held.Release()

	if err = m.transfer(ctx, c, l); errors.Is(err, errInterrupted) {
		return err
	}
	if !m.keep {
		if gone := slices.DeleteFunc(m.moved, func(key []byte) bool { return !c.Delete(key) }); len(gone) > 0 {
			if m.moving {
				defer c.Moving()()
			}
			c.LogCommand("DEL", gone...)
		}
	}
	switch err = cmp.Or(m.refusal, err); {
	case err != nil:
		return err
	case len(m.moved) == 0: // They expired, or were flushed, while their slots were unlocked.
		c.Reply.Status("NOKEY")
	default:
		c.Reply.OK()
	}
	return nil
}

// endAfter calls cancel a delay after ctx has ended.
func endAfter(ctx context.Context, delay time.Duration, cancel func()) (stop func() bool) {
	return context.AfterFunc(ctx, func() { time.AfterFunc(delay, cancel) })
}

// await is the only place where a migration waits for the network.
func (m *migration) await(c *engine.Call, exchange func() error) (err error) {
	if !c.StepAside(m.held, func() { err = exchange() }) {
		return errInterrupted
	}
	return err
}

// transfer offers every key to the target. A key's refusal is not its error.
func (m *migration) transfer(ctx context.Context, c *engine.Call, links *Links) error {
	var used *link
	pins := m.pinLarge(c)
	err := m.await(c, func() (err error) {
		for _, pin := range pins {
			defer pin.Release()
		}
		if used, err = links.open(ctx, m.target, m.timeout); err != nil {
			return err
		}
		defer used.use(ctx, m.timeout)()
		if err := m.stage(used, pins); err != nil || links.Ahead == nil {
			return err
		}
		if m.moving, err = links.Ahead(ctx, slots.Of(m.keys[0])); m.moving && err == nil {
			m.moving, err = links.staysInside(used)
		}
		return err
	})
	if err == nil {
		err = m.send(ctx, c, used)
	}
	if err == nil {
		links.keep(used)
	} else if used != nil {
		used.close()
	}
	return err
}

// present returns those keys that exist, each once.
func present(c *engine.Call, keys [][]byte) (found [][]byte) {
	seen := make(map[string]bool, len(keys))
	for _, key := range keys {
		if _, ok := c.Keys.Stat(key); ok && !seen[string(key)] {
			seen[string(key)], found = true, append(found, key)
		}
	}
	return found
}

// send encodes a batch with the slots locked, and exchanges it without.
func (m *migration) send(ctx context.Context, c *engine.Call, to *link) error {
	defer to.use(ctx, m.timeout)()
	var (
		request, payload []byte
		batch            [][]byte
	)
	for keys := m.keys; len(keys) > 0; {
		c.Keys.TrimFetch()
		for _, key := range keys[:min(len(keys), batchKeys)] {
			if !c.Keys.Want(key, batchBytes) {
				break
			}
		}
		for request, batch = request[:0], batch[:0]; len(keys) > 0 && len(batch) < batchKeys && len(request) < batchBytes; keys = keys[1:] {
			v, found := c.Keys.Peek(keys[0])
			if !found { // or it cannot be read from disk, and stays. The reply then says so.
				continue
			}
			if m.staged[string(keys[0])] == nil {
				payload = rdb.AppendPayloadAs(payload[:0], v, c.Settings.RDBCompression, c.Settings.RDBFormat)
			}
			request, batch = m.appendRestore(request, keys[0], v.ExpireAt, payload, c.Settings.ClusterEnabled), append(batch, keys[0])
		}
		if err := m.await(c, func() error { return m.exchange(to, request, batch) }); err != nil {
			return err
		}
	}
	return nil
}

func (m *migration) exchange(to *link, request []byte, keys [][]byte) error {
	if err := to.write(request); err != nil {
		return err
	}
	for _, key := range keys {
		switch err := to.read(); {
		case err == nil:
			m.moved = append(m.moved, key)
		case errors.Is(err, errRead):
			return err
		case m.refusal == nil:
			m.refusal = err
		}
	}
	return nil
}

// appendRestore gives the time that is left, since the clocks may differ.
func (m *migration) appendRestore(dst, key []byte, expireAt int64, payload []byte, cluster bool) []byte {
	name, ttl := "RESTORE", int64(0)
	if cluster {
		name = "RESTORE-ASKING"
	}
	if expireAt != 0 {
		ttl = max(expireAt-time.Now().UnixMilli(), 1)
	}
	args := [][]byte{[]byte(name), key, strconv.AppendInt(nil, ttl, 10), payload}
	if staging := m.staged[string(key)]; staging != nil {
		args = [][]byte{[]byte("RESTORE-PIECE"), key, staging, []byte("LAST"), args[2]}
	}
	if m.replace {
		args = append(args, []byte("REPLACE"))
	}
	return resp.AppendCommand(dst, args...)
}
