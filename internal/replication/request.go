package replication

import (
	"cmp"
	"fmt"
	"strings"

	"shoal/internal/config"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/psync"
	"shoal/internal/wire/resp"
)

// memberOption is the REPLCONF option that carries a Shard's token.
const memberOption = "shoal-member"

// maxNameLength bounds a replica's announced address and its token.
const maxNameLength = 255

// Greeting is what a replica says of itself with REPLCONF before it asks to sync.
type Greeting struct {
	IP   string
	Port int
	// EOF says that it can take a snapshot of unknown length.
	EOF bool
	// PSYNC2 says that it can change its replication id without a full sync.
	PSYNC2 bool
	// SnapshotOnly says that it does not want the log.
	SnapshotOnly bool
	// RecentOnly says that it wants neither, but the keys that are in use: see recentOption.
	RecentOnly bool
	// NoKeys and NoFunctions leave those out of its snapshot, as the command-line clients ask.
	NoKeys, NoFunctions bool
	// Format is the form that it reads of data that exceeds RDB version 11, or empty if it has not said.
	Format config.RDBFormat
	// Token is its Shard's, if it is a node of the cluster.
	Token string
}

// Request is a PSYNC or a SYNC.
type Request struct {
	Greeting
	// Legacy marks a SYNC, which cannot resume and may never acknowledge.
	Legacy bool
	// From is the state that the replica holds.
	From replog.Mark
	// Takeover asks this node to become the master first, to end a FAILOVER.
	Takeover bool
}

// Configure takes REPLCONF's options, each followed by its value. An error is the reply.
func (g *Greeting) Configure(options [][]byte) error {
	for ; len(options) >= 2; options = options[2:] {
		if err := g.set(string(options[0]), options[1]); err != nil {
			return err
		}
	}
	return nil
}

func (g *Greeting) set(option string, value []byte) error {
	const notInteger = resp.ErrorReply("ERR value is not an integer or out of range")
	switch strings.ToLower(option) {
	case "listening-port":
		port, ok := resp.ParseInt(value)
		if !ok || port < 0 || port > 65535 {
			return notInteger
		}
		g.Port = int(port)
	case "ip-address":
		return setName(&g.IP, option, value)
	case memberOption:
		return setName(&g.Token, option, value)
	case "capa":
		g.EOF = g.EOF || strings.EqualFold(string(value), "eof")
		g.PSYNC2 = g.PSYNC2 || strings.EqualFold(string(value), "psync2")
		if format, ok := strings.CutPrefix(string(value), psync.FormatPrefix); ok {
			g.Format = config.RDBFormat(format)
		}
	case "rdb-only":
		only, ok := resp.ParseInt(value)
		if !ok {
			return notInteger
		}
		if only != 0 && only != 1 {
			return resp.ErrorReply("ERR value is out of range, value must between 0 and 1")
		}
		g.SnapshotOnly = only == 1
	case recentOption:
		g.RecentOnly = string(value) == "1"
	case "rdb-filter-only":
		return g.filter(strings.Fields(string(value)))
	case "version": // only Valkey says this, and those who follow it
		g.Format = cmp.Or(g.Format, config.ValkeyRDB)
	default:
		return resp.ErrorReply(fmt.Sprintf("ERR Unrecognized REPLCONF option: %.128s", option))
	}
	return nil
}

// filter leaves nothing in the snapshot but what is named.
func (g *Greeting) filter(kept []string) error {
	for _, word := range kept {
		if !strings.EqualFold(word, "functions") {
			return resp.ErrorReply(fmt.Sprintf("ERR Unsupported rdb-filter-only option: %.128s", word))
		}
	}
	g.NoKeys, g.NoFunctions = true, len(kept) == 0
	return nil
}

// setName refuses what would break the line of INFO that shows it.
func setName(field *string, option string, value []byte) error {
	name := string(value)
	if len(name) > maxNameLength || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return resp.ErrorReply(fmt.Sprintf("ERR REPLCONF %s must be one word of at most %d bytes", option, maxNameLength))
	}
	*field = name
	return nil
}
