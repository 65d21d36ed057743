package members

import (
	"slices"

	"shoal/internal/engine"
)

// A command that only looks some members up in a large set needs no copy of it. Its
// handler gives the same result on a stand-in: a part of the set that has those members.

// Operand is a set or a sorted set that a command across shards reads.
type Operand struct {
	Key    []byte
	Size   int
	Sorted bool
	// wrong means that the key has a type which the command refuses.
	wrong bool
}

// dwarfs reports whether looking that many members up saves enough to pay for more round trips.
func (o Operand) dwarfs(members int) bool {
	const cheap, costOfLookup = 128, 4
	return o.Size > cheap+costOfLookup*members
}

// Measure finds what the keys hold, with the commands that count the types that they may have.
func Measure(s *engine.Steps, keys [][]byte, counters ...string) ([]Operand, error) {
	operands := make([]Operand, len(keys))
	for i, key := range keys {
		operands[i] = Operand{Key: key, wrong: true}
	}
	for _, counter := range counters {
		counts := map[int]*engine.Step{}
		for i, o := range operands {
			if o.wrong {
				counts[i] = s.Look(counter, o.Key)
			}
		}
		if err := s.Wait(); err != nil {
			return nil, err
		}
		for i, count := range counts {
			operands[i] = Operand{keys[i], int(count.Reply.Int()), counter == "ZCARD", count.Reply.Failed()}
		}
	}
	return operands, nil
}

// Narrow has Steps.Gather take only the wanted members of a set that is much larger.
func (o Operand) Narrow(s *engine.Steps, wanted [][]byte) {
	if o.wrong {
		s.StandIn(o.Key, func() [][]byte { return engine.Opaque(o.Key) })
	}
	if !o.dwarfs(len(wanted)) {
		return
	}
	// One member is taken in any case, so that the key is there.
	add, lookUp, sample := "SADD", "SMISMEMBER", (*engine.Step)(nil)
	if o.Sorted {
		add, lookUp, sample = "ZADD", "ZMSCORE", s.Look("ZRANDMEMBER", o.Key, []byte("1"), []byte("WITHSCORES"))
	} else {
		sample = s.Look("SRANDMEMBER", o.Key, []byte("1"))
	}
	found := new(engine.Step)
	if len(wanted) > 0 {
		found = s.Look(lookUp, slices.Concat([][]byte{o.Key}, wanted)...)
	}
	s.StandIn(o.Key, func() [][]byte {
		first := Texts(sample)
		slices.Reverse(first) // a score comes before its member
		command := append([][]byte{[]byte(add), o.Key}, first...)
		for i, answer := range Texts(found) {
			if o.Sorted && answer != nil {
				command = append(command, answer, wanted[i])
			} else if !o.Sorted && string(answer) == "1" {
				command = append(command, wanted[i])
			}
		}
		return command
	})
}

// Texts returns the elements of a step's reply, with nil for a null. An error has none.
func Texts(step *engine.Step) (texts [][]byte) {
	for _, elements := step.Reply.Members(); len(elements) > 0; {
		texts = append(texts, elements.Next().Text())
	}
	return texts
}

// Smallest chooses the operand that bounds an intersection.
func Smallest(operands []Operand) Operand {
	return slices.MinFunc(operands, func(a, b Operand) int { return a.Size - b.Size })
}

// First chooses the operand that bounds a difference.
func First(operands []Operand) Operand { return operands[0] }

// NarrowSources measures the keys that a command reads, and narrows them to the members of the one that bounds its result.
func NarrowSources(c *engine.Call, s *engine.Steps, bound func([]Operand) Operand, counters ...string) ([]Operand, error) {
	keys := c.Spec.AppendKeys(nil, c.Args)
	if c.Spec.Flags&engine.Write != 0 {
		keys = keys[1:]
	}
	operands, err := Measure(s, keys, counters...)
	if err != nil {
		return nil, err
	}
	base := bound(operands)
	if !slices.ContainsFunc(operands, func(o Operand) bool { return o.wrong || o.dwarfs(base.Size) }) {
		return operands, nil
	}
	all := new(engine.Step)
	if base.Size > 0 && base.Sorted {
		all = s.Look("ZRANGE", base.Key, []byte("0"), []byte("-1"))
	} else if base.Size > 0 {
		all = s.Look("SMEMBERS", base.Key)
	}
	if err := s.Await(all); err != nil {
		return nil, err
	}
	wanted := Texts(all)
	for _, o := range operands {
		o.Narrow(s, wanted)
	}
	return operands, nil
}
