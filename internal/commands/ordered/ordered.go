// Package ordered reads the arguments that the commands of lists and of sorted
// sets have in common. It may import whatever a command family may.
package ordered

import (
	"math"
	"time"

	"shoal/internal/data/longdouble"
	"shoal/internal/engine"
)

// Timeout reads argument i as seconds, for Call.Block.
func Timeout(c *engine.Call, i int) (time.Duration, error) {
	if seconds, err := c.Int(i); err == nil && seconds >= 0 && seconds <= math.MaxInt32 {
		return time.Duration(seconds) * time.Second, nil
	}
	n, ok := longdouble.Parse(c.Args[i])
	if !ok {
		return 0, engine.Error("ERR timeout is not a float or out of range")
	}
	switch millis := math.Ceil(n.Float64() * 1000); {
	case millis < 0:
		return 0, engine.Error("ERR timeout is negative")
	case millis >= float64(math.MaxInt64-c.Keys.Now):
		return 0, engine.Error("ERR timeout is out of range")
	default:
		return time.Duration(min(int64(millis), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, nil
	}
}

// AtLeast reads argument i as an integer, and returns refusal if it is none or is below low.
func AtLeast(c *engine.Call, i, low int, refusal engine.Error) (int, error) {
	n, err := c.Int(i)
	if err != nil || n < int64(low) {
		return 0, refusal
	}
	return int(n), nil
}

// ErrNotPositive refuses a count of elements to pop.
const ErrNotPositive engine.Error = "ERR value is out of range, must be positive"

// Clamp turns a first and a last index, which count from the end if negative,
// into a start and a count within a collection of that size.
func Clamp(first, last int64, size int) (start, count int) {
	if first < 0 {
		first = max(0, first+int64(size))
	}
	if last < 0 {
		last += int64(size)
	}
	if last = min(last, int64(size)-1); first > last {
		return 0, 0
	}
	return int(first), int(last - first + 1)
}

// MultiPop is what LMPOP, ZMPOP and their blocking forms ask for.
type MultiPop struct {
	Keys [][]byte
	// High means that the second of the two words for the ends was given.
	High  bool
	Count int
}

// ParseMultiPop reads the arguments from the number of keys, at index i, on.
func ParseMultiPop(c *engine.Call, i int, low, high string) (p MultiPop, err error) {
	keys, err := AtLeast(c, i, 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return p, err
	}
	if keys >= len(c.Args)-i-1 {
		return p, engine.ErrSyntax
	}
	end := i + 1 + keys
	p = MultiPop{Keys: c.Args[i+1 : end], High: c.Is(end, high), Count: 1}
	if !p.High && !c.Is(end, low) {
		return p, engine.ErrSyntax
	}
	if end+2 < len(c.Args) && c.Is(end+1, "COUNT") {
		end += 2
		p.Count, err = AtLeast(c, end, 1, "ERR count should be greater than 0")
	}
	if err == nil && end+1 < len(c.Args) {
		err = engine.ErrSyntax
	}
	return p, err
}
