// Package script compiles and runs Lua scripts and function libraries. It owns
// the interpreters, the redis table and the conversions between Lua and RESP.
// Commands, keys and slots are the Host's.
package script

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"shoal/internal/script/lua"
	"shoal/internal/wire/resp"
)

// Host is the server, as one run sees it. Its methods are called on the goroutine
// that called Run. The text of each error is a reply, with its code.
type Host interface {
	// Call runs a command and writes one reply, which may be an error. The
	// arguments are valid until it returns, and must not be changed. It may block.
	// An error that it returns ends the run, as one of Poll does.
	Call(args [][]byte, reply *resp.Writer) error
	// Permits says whether the user may run a command.
	Permits(args [][]byte) (bool, error)
	// Propagate chooses where later writes go. A run starts with both targets.
	Propagate(to Targets)
	Log(level slog.Level, message string)
	// Poll is called every few thousand instructions. An error ends the run, past
	// any pcall, and is its reply.
	Poll() error
	// Rest is Poll that first waits that long, for the memory that another run holds.
	Rest(d time.Duration) error
	// Memory returns what this run shares with the others.
	Memory() *Pool
}

// Targets is where a script's writes go.
type Targets uint8

// The values are those of redis.REPL_AOF and redis.REPL_REPLICA.
const (
	ToAOF Targets = 1 << iota
	ToReplicas
)

// Flags is what a script or a function declares about itself.
type Flags uint8

// The flags are in the order of flagNames.
const (
	NoWrites Flags = 1 << iota
	AllowOOM
	AllowStale
	NoCluster
	AllowCrossSlotKeys
)

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

// Names spells the flags that are set.
func (f Flags) Names() []string {
	var names []string
	for i, name := range flagNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (f *Flags) add(name string) (known bool) {
	i := slices.IndexFunc(flagNames, func(flag string) bool { return strings.EqualFold(flag, name) })
	if i >= 0 {
		*f |= 1 << i
	}
	return i >= 0
}

// Script is the compiled body of an EVAL.
type Script struct {
	SHA, Source string
	Shebang     bool
	Flags       Flags

	chunk *lua.Chunk
}

// Digest returns the name by which a script is cached.
func Digest(source []byte) string {
	sum := sha1.Sum(source)
	return hex.EncodeToString(sum[:])
}

// Compile reads a script. The text of an error is a reply.
func Compile(source string) (*Script, error) {
	s := &Script{SHA: Digest([]byte(source)), Source: source, Shebang: strings.HasPrefix(source, "#!")}
	var err error
	if s.Shebang {
		engine, options, body, ok := cutShebang(source)
		if !ok {
			return nil, errors.New("ERR Invalid script shebang")
		}
		if s.Flags, err = shebangFlags(options); err != nil {
			return nil, err
		}
		if !strings.EqualFold(engine, "lua") {
			return nil, fmt.Errorf("ERR Could not find scripting engine '%s'", engine)
		}
		source = body
	}
	if s.chunk, err = lua.Compile(source, "@user_script"); err != nil {
		return nil, fmt.Errorf("ERR Error compiling script (new function): %w", err)
	}
	return s, nil
}

// cutShebang splits off the first line. The body keeps its line numbers.
func cutShebang(source string) (engine string, options []string, body string, ok bool) {
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return "", nil, "", false
	}
	fields := strings.Fields(source[:end])
	return fields[0][len("#!"):], fields[1:], source[end:], true
}

func shebangFlags(options []string) (flags Flags, _ error) {
	for _, option := range options {
		names, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return 0, fmt.Errorf("ERR Unknown lua shebang option: %s", option)
		}
		for name := range strings.SplitSeq(names, ",") {
			if names != "" && !flags.add(name) {
				return 0, fmt.Errorf("ERR Unexpected flag in script shebang: %s", name)
			}
		}
	}
	return flags, nil
}
