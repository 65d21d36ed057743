package differential

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Dice makes a generator's choices from its seed.
type Dice struct {
	*rand.Rand
	keys map[string]bool // all that Key has returned
}

func newDice(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0)), map[string]bool{}} }

// Key returns one of count keys with the given prefix.
func (d Dice) Key(prefix string, count int) string {
	key := prefix + strconv.Itoa(d.IntN(count))
	d.keys[key] = true
	return key
}

// Chance is true with probability p.
func (d Dice) Chance(p float64) bool { return d.Float64() < p }

// Pick returns one of the words.
func (d Dice) Pick(words ...string) string { return words[d.IntN(len(words))] }

// Between returns an integer from low to high, both included, as text.
func (d Dice) Between(low, high int) string { return strconv.Itoa(low + d.IntN(high-low+1)) }

// Bytes returns a binary string of the given length.
func (d Dice) Bytes(length int) string {
	bytes := make([]byte, length)
	for i := range bytes {
		bytes[i] = byte(d.Uint32())
	}
	return string(bytes)
}

// Repeat joins from low to high results of part.
func (d Dice) Repeat(low, high int, part func() []string) []string {
	var args []string
	for range low + d.IntN(high-low+1) {
		args = append(args, part()...)
	}
	return args
}

// Options appends each option to the command with probability p, in random order.
// An option is one or more words with blanks between them, as in "COUNT 3".
func (d Dice) Options(command []string, p float64, options ...string) []string {
	for _, i := range d.Perm(len(options)) {
		if d.Chance(p) {
			command = append(command, strings.Fields(options[i])...)
		}
	}
	return command
}

// EdgeInteger returns an integer at some limit, or text that is nearly an integer.
func (d Dice) EdgeInteger() string {
	return d.Pick("0", "-1", "2147483647", "2147483648", "-2147483649", "4294967296",
		"9223372036854775807", "9223372036854775806", "-9223372036854775808", "-9223372036854775807",
		"9223372036854775808", "-9223372036854775809", "18446744073709551616",
		"-0", "+1", "01", " 1", "1 ", "1.0", "1e2", "0x10", "", "-", "one")
}

// Damage returns the command with one argument dropped, repeated, put in lower case
// or replaced by a word that is no number and no option.
func (d Dice) Damage(command []string) []string {
	command = slices.Clone(command)
	if len(command) == 1 {
		return append(command, "junk")
	}
	at := 1 + d.IntN(len(command)-1)
	switch d.IntN(4) {
	case 0:
		return slices.Delete(command, at, at+1)
	case 1:
		return slices.Insert(command, at, command[at])
	case 2:
		command[at] = strings.ToLower(command[at])
	default:
		command[at] = d.Pick("junk", "")
	}
	return command
}
