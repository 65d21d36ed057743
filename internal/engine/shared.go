package engine

import (
	"slices"
	"strings"

	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
)

// A proxy sends many clients' requests over one connection without waiting, and repeats
// those that a node refused. On such a connection, which has said HELLO with SHARED:
//
//   - a MULTI that is refused still opens a transaction, which runs nothing;
//   - EXEC ends a transaction, even if it has been renamed;
//   - a script's error starts with ScriptErrorMark, since the script may have
//     written, and can word its error as any refusal;
//   - EXEC passes on a setback as it is.
//
// With FENCE too, a setback makes the node refuse all that follows, up to the next
// HELLO. So a request that the proxy will repeat is not overtaken by those behind it.

// ErrFenced is the reply to a request behind a setback.
const ErrFenced Error = "TRYAGAIN An earlier request on this connection was refused"

// IsSetback reports whether an error says that nothing ran, and that it may later or elsewhere.
func IsSetback(text string) bool {
	switch code, _, _ := strings.Cut(text, " "); code {
	case "MOVED", "ASK", "CROSSSLOT", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN":
		return true
	case "READONLY":
		return !strings.HasPrefix(text, string(ErrStandby))
	}
	return false
}

// lowerFence does so if the connection has one, and the reply at start is a setback.
func (c *Session) lowerFence(out *resp.Writer, start resp.Mark) {
	if c.Fence == clients.FenceRaised && len(out.Buf) > int(start) && out.Buf[start] == '-' && IsSetback(string(out.Buf[start+1:])) {
		c.Fence = clients.FenceLowered
	}
}

// ScriptErrorMark comes before the error of a script on a shared connection.
const ScriptErrorMark = "SCRIPT "

// markScriptError marks the reply at start, if it is an error.
func markScriptError(out *resp.Writer, start resp.Mark) {
	if len(out.Buf) > int(start) && out.Buf[start] == '-' {
		out.Buf = slices.Insert(out.Buf, int(start)+1, []byte(ScriptErrorMark)...)
	}
}
