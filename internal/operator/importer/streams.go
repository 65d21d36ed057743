package importer

import "strings"

// isRepeat reports whether a logged XADD leaves its ID to the server. Redis logs one so only when
// IDMP found it a repeat. It added nothing, and must not on a target that has forgotten the first.
func isRepeat(args [][]byte) bool {
	for i := 2; i+1 < len(args); i++ {
		switch word := strings.ToUpper(string(args[i])); word {
		case "NOMKSTREAM", "KEEPREF", "DELREF", "ACKED":
		case "IDMP":
			i += 2
		case "IDMPAUTO", "LIMIT":
			i++
		case "MAXLEN", "MINID":
			if i++; string(args[i]) == "~" || string(args[i]) == "=" {
				i++
			}
		default:
			return word == "*"
		}
	}
	return false
}
