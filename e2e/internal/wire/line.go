package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// Format writes a command as one line that Split reads back.
func Format(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = strconv.QuoteToASCII(arg)
		if arg != "" && len(words[i]) == len(arg)+2 && !strings.Contains(arg, " ") {
			words[i] = arg
		}
	}
	return strings.Join(words, " ")
}

// Split cuts a line into arguments at blanks. An argument in double quotes may
// hold blanks and Go's escapes.
func Split(line string) ([]string, error) {
	var args []string
	for {
		line = strings.TrimLeft(line, " \t\r\n")
		if line == "" {
			return args, nil
		}
		if line[0] != '"' {
			end := strings.IndexAny(line+" ", " \t\r\n")
			args, line = append(args, line[:end]), line[end:]
			continue
		}
		quoted, err := strconv.QuotedPrefix(line)
		if err != nil {
			return nil, fmt.Errorf("bad quoting at %s", line)
		}
		arg, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		args, line = append(args, arg), line[len(quoted):]
	}
}
