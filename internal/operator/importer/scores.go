package importer

import (
	"slices"
	"strings"

	"shoal/internal/data/zset"
)

// respellScores replaces, among a command's arguments, the numbers that the source took and
// the target would refuse, such as those in hexadecimal.
func respellScores(name string, args [][]byte) {
	respell := func(from, to int) {
		for i := from; i < min(to, len(args)); i++ {
			args[i] = zset.Respell(args[i])
		}
	}
	switch name {
	case "ZADD": // From the end, since options come first.
		for i := len(args) - 2; i >= 2; i -= 2 {
			respell(i, i+1)
		}
	case "GEOADD":
		for i := len(args) - 3; i >= 2; i -= 3 {
			respell(i, i+2)
		}
	case "ZINCRBY":
		respell(2, 3)
	case "ZREMRANGEBYSCORE":
		respell(2, 4)
	case "ZRANGESTORE":
		if slices.ContainsFunc(args[min(5, len(args)):], func(word []byte) bool { return strings.EqualFold(string(word), "BYSCORE") }) {
			respell(3, 5)
		}
	case "ZUNIONSTORE", "ZINTERSTORE":
		if _, options, ok := counted(args[min(2, len(args)):], 1); ok {
			respell(len(args)-len(options), len(args))
		}
	case "GEORADIUS":
		respell(2, 5)
	case "GEORADIUSBYMEMBER":
		respell(3, 4)
	case "GEOSEARCHSTORE":
		for i := 3; i < len(args); i++ {
			if respell(i, i+1); strings.EqualFold(string(args[i]), "FROMMEMBER") {
				i++
			}
		}
	}
}
