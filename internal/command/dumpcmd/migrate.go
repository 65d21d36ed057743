package dumpcmd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"strconv"
	"time"

	"shoal/internal/command"
	"shoal/internal/rdb"
	"shoal/internal/resp"
	"shoal/slots"
)

const (
	keyIndex     = 3
	optionsIndex = 6
	// The target's replies are read after this much, so that neither side's
	// buffers grow with the number of keys.
	batchKeys  = 1024
	batchBytes = 1 << 20
	// grace is how long a migration goes on once its client has left or the node
	// is stopping. Breaking off can leave keys on both servers.
	grace = 5 * time.Second
)

// migration is one MIGRATE.
type migration struct {
	target        target
	timeout       time.Duration
	keep, replace bool
	keys          [][]byte

	// staged holds the staging keys of the values that the target has in pieces.
	staged map[string][]byte
	// moved holds the keys that the target has taken.
	moved [][]byte
	// refusal is the target's first error.
	refusal error
}

func parseMigrate(args [][]byte) (*migration, error) {
	m := &migration{keys: args[keyIndex : keyIndex+1]}
	m.target.address = net.JoinHostPort(string(args[1]), string(args[2]))
	for rest := args[optionsIndex:]; len(rest) > 0; rest = rest[1:] {
		switch option := rest[0]; {
		case command.Is(option, "COPY"):
			m.keep = true
		case command.Is(option, "REPLACE"):
			m.replace = true
		case command.Is(option, "AUTH") && len(rest) > 1:
			m.target.login, rest = string(resp.AppendCommand(nil, []byte("AUTH"), rest[1])), rest[1:]
		case command.Is(option, "AUTH2") && len(rest) > 2:
			m.target.login, rest = string(resp.AppendCommand(nil, []byte("AUTH"), rest[1], rest[2])), rest[2:]
		case !command.Is(option, "KEYS"):
			return nil, command.ErrSyntax
		case len(args[keyIndex]) > 0:
			return nil, command.Error("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
		default:
			m.keys, rest = rest[1:], rest[:1]
		}
	}
	database, isDatabase := resp.ParseInt(args[4])
	millis, isTimeout := resp.ParseInt(args[5])
	if !isDatabase || !isTimeout {
		return nil, command.ErrNotInteger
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
	return i > 1 && (command.Is(args[i-1], "AUTH") || command.Is(args[i-1], "AUTH2") || command.Is(args[i-2], "AUTH2"))
}

func (l *Links) migrate(c *command.Call) error {
	m, err := parseMigrate(c.Args)
	if err != nil {
		return err
	}
	if m.keys = present(c, m.keys); len(m.keys) == 0 {
		c.Reply.Status("NOKEY")
		return nil
	}
	ctx, cancel := outlast(c.Context())
	defer cancel()
	link, err := m.prepare(ctx, c, l)
	if err != nil {
		return err
	}
	if len(m.keys) == 0 { // They went while their slots were unlocked.
		l.keep(link)
		c.Reply.Status("NOKEY")
		return nil
	}
	if l.Ahead != nil {
		err = l.Ahead(ctx, slots.Of(m.keys[0]))
	}
	if err == nil {
		err = m.send(ctx, c, link)
	}
	if err == nil {
		l.keep(link)
	} else {
		link.close()
	}

	if !m.keep && len(m.moved) > 0 {
		for _, key := range m.moved {
			c.Delete(key)
		}
		c.LogCommand("DEL", m.moved...)
	}
	if err = cmp.Or(m.refusal, err); err == nil {
		c.Reply.OK()
	}
	return err
}

// outlast returns a context that ends a grace after ctx does.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}

// present returns those keys that exist, each once.
func present(c *command.Call, keys [][]byte) (found [][]byte) {
	seen := make(map[string]bool, len(keys))
	for _, key := range keys {
		if _, ok := c.Keys.Peek(key); ok && !seen[string(key)] {
			seen[string(key)], found = true, append(found, key)
		}
	}
	return found
}

// send offers every key to the target. It returns only a failure of the link.
func (m *migration) send(ctx context.Context, c *command.Call, link *link) error {
	defer link.use(ctx, m.timeout)()
	var request, payload []byte
	for keys := m.keys; len(keys) > 0; {
		count := 0
		for request = request[:0]; count < min(len(keys), batchKeys) && len(request) < batchBytes; count++ {
			v, _ := c.Keys.Peek(keys[count])
			if m.staged[string(keys[count])] == nil {
				payload = rdb.AppendPayload(payload[:0], v, c.Settings.RDBCompression)
			}
			request = m.appendRestore(request, keys[count], v.ExpireAt, payload, c.Settings.ClusterEnabled)
		}
		if err := link.write(request); err != nil {
			return err
		}
		for _, key := range keys[:count] {
			switch err := link.read(); {
			case err == nil:
				m.moved = append(m.moved, key)
			case errors.Is(err, errRead):
				return err
			case m.refusal == nil:
				m.refusal = err
			}
		}
		keys = keys[count:]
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
