package engine

import (
	"slices"

	"shoal/internal/wire/resp"
)

// A proxy sends many clients' requests over one connection without waiting, and repeats
// those that a node refused. On such a connection, which has said HELLO with SHARED:
//
//   - a MULTI that is refused still opens a transaction, which runs nothing;
//   - EXEC ends a transaction, even if it has been renamed;
//   - a script's error starts with ScriptErrorMark, since the script may have
//     written, and can word its error as any refusal.

// ScriptErrorMark comes before the error of a script on a shared connection.
const ScriptErrorMark = "SCRIPT "

// markScriptError marks the reply at start, if it is an error.
func markScriptError(out *resp.Writer, start resp.Mark) {
	if len(out.Buf) > int(start) && out.Buf[start] == '-' {
		out.Buf = slices.Insert(out.Buf, int(start)+1, []byte(ScriptErrorMark)...)
	}
}
