package process

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/base/secret"
)

// HideArguments takes the secrets out of the command line that ps shows to every
// user of the host. It does nothing where there is no /proc. Call it before
// anything has kept a string of os.Args, since those lie in the memory that it overwrites.
func HideArguments() {
	shown := secret.HideInFlags(os.Args, "*")
	if slices.Equal(shown, os.Args) {
		return
	}
	start, end, ok := argumentArea()
	if !ok {
		return
	}
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer memory.Close()
	title := make([]byte, end-start)
	copy(title[:len(title)-1], strings.Join(shown, "\x00"))
	for i, arg := range os.Args {
		os.Args[i] = strings.Clone(arg)
	}
	_, _ = memory.WriteAt(title, start) // at worst the line stays as it was
}

// argumentArea reads fields 48 and 49 of proc_pid_stat(5). The second field is a
// name in parentheses, which may hold blanks.
func argumentArea() (start, end int64, ok bool) {
	const first = 48 - 3
	stat, _ := os.ReadFile("/proc/self/stat") // an error leaves no fields
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < first+2 {
		return 0, 0, false
	}
	start, _ = strconv.ParseInt(fields[first], 10, 64)
	end, _ = strconv.ParseInt(fields[first+1], 10, 64)
	return start, end, start > 0 && end > start
}
