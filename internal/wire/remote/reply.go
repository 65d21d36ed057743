package remote

import (
	"iter"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// Reply is a nested reply, in RESP2 or RESP3. A part that is missing, or of
// another type than is asked for, reads as zero.
type Reply struct{ value any }

// ReplyOf returns the reply to a command, which is zero if that is nil or has failed.
func ReplyOf(cmd *redis.Cmd) Reply {
	if cmd == nil {
		return Reply{}
	}
	return Reply{cmd.Val()}
}

// IsNil reports whether the reply is a null, or missing.
func (r Reply) IsNil() bool { return r.value == nil }

// IsInt reports whether the reply is an integer.
func (r Reply) IsInt() bool {
	_, is := r.value.(int64)
	return is
}

// IsList reports whether the reply is an array.
func (r Reply) IsList() bool {
	_, is := r.value.([]any)
	return is
}

// Err returns an error that stands inside an array, as in the reply to EXEC.
func (r Reply) Err() error {
	err, _ := r.value.(error)
	return err
}

// Text reads a string.
func (r Reply) Text() string {
	text, _ := r.value.(string)
	return text
}

// Int reads an integer.
func (r Reply) Int() int64 {
	n, _ := r.value.(int64)
	return n
}

// Float reads a double, which in RESP2 is a string.
func (r Reply) Float() float64 {
	if n, ok := r.value.(float64); ok {
		return n
	}
	n, _ := strconv.ParseFloat(r.Text(), 64)
	return n
}

// List reads an array.
func (r Reply) List() []Reply {
	values, _ := r.value.([]any)
	items := make([]Reply, len(values))
	for i, value := range values {
		items[i] = Reply{value}
	}
	return items
}

// Pairs reads a map, which in RESP2 is an array of names and values in turn.
func (r Reply) Pairs() iter.Seq2[Reply, Reply] {
	return func(yield func(Reply, Reply) bool) {
		switch pairs := r.value.(type) {
		case map[any]any:
			for name, value := range pairs {
				if !yield(Reply{name}, Reply{value}) {
					return
				}
			}
		case []any:
			for len(pairs) >= 2 && yield(Reply{pairs[0]}, Reply{pairs[1]}) {
				pairs = pairs[2:]
			}
		}
	}
}

// Field returns the value that a map has for a name.
func (r Reply) Field(name string) Reply {
	for key, value := range r.Pairs() {
		if key.Text() == name {
			return value
		}
	}
	return Reply{}
}
