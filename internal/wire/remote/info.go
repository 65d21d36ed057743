package remote

import (
	"strconv"
	"strings"
)

// Info is the reply of INFO or CLUSTER INFO.
type Info string

// Field returns a field's value, or "".
func (i Info) Field(name string) string {
	for line := range strings.Lines(string(i)) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Int returns a field's value, or 0 if it is not a number.
func (i Info) Int(name string) int64 {
	n, _ := strconv.ParseInt(i.Field(name), 10, 64)
	return n
}

// Subfield returns a value within a field such as "db0:keys=1,expires=0", or "".
func (i Info) Subfield(field, name string) string {
	_, rest, _ := strings.Cut(","+i.Field(field), ","+name+"=")
	value, _, _ := strings.Cut(rest, ",")
	return value
}
