package keycmd

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"shoal/internal/commands/members"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// ClusterScan returns CLUSTERSCAN, for one keyspace.
func ClusterScan() *engine.Spec {
	scanner := clusterScanner{id: rand.Text()[:8]}
	return &engine.Spec{
		Name: "CLUSTERSCAN", Arity: -2, Flags: engine.ReadOnly | engine.Roaming, Keys: engine.FirstKey(engine.NotKey),
		Group: engine.Cluster, Categories: engine.KeyspaceCategory, Tips: []string{varies, "request_policy:special", special},
		Slot: func(args [][]byte) (slots.Slot, bool) {
			cursor, ok := parseClusterCursor(args[1])
			return cursor.slot, ok
		},
		Summary:    "Returns some keys of the cluster, and a cursor that is redirected as a key is.",
		Difference: "At a slot that is moving key by key it answers `TRYAGAIN`, so that no key is missed.",
		Run:        scanner.run,
	}
}

// clusterCursor is spelled scanner-{tag}-place, so that clients send it to its slot's node.
type clusterCursor struct {
	// scanner is the one in whose keyspace place has a meaning.
	scanner string
	slot    slots.Slot
	place   uint64
}

func parseClusterCursor(text []byte) (_ clusterCursor, ok bool) {
	scanner, rest, _ := bytes.Cut(text, []byte("-{"))
	tag, digits, _ := bytes.Cut(rest, []byte("}-"))
	place, err := strconv.ParseUint(string(digits), 10, 64)
	return clusterCursor{string(scanner), slots.Of(text), place}, err == nil && len(scanner) > 0 && len(tag) > 0
}

func (c clusterCursor) String() string {
	if c.place == 0 {
		c.scanner = "0"
	}
	return fmt.Sprintf("%s-{%s}-%d", c.scanner, strconv.FormatUint(uint64(tags()[c.slot]), tagBase), c.place)
}

const tagBase = 36

// tags has, for each slot, a number whose digits hash to it.
var tags = sync.OnceValue(func() *[slots.Count]uint32 {
	all, digits := new([slots.Count]uint32), make([]byte, 0, 8)
	for n, left := uint32(1), slots.Count; left > 0; n++ {
		if slot := slots.Of(strconv.AppendUint(digits, uint64(n), tagBase)); all[slot] == 0 {
			all[slot], left = n, left-1
		}
	}
	return all
})

// clusterSearch is a search of some slots.
type clusterSearch struct {
	search
	// bySlot and byPattern are what SLOT and MATCH leave of them.
	bySlot, byPattern slots.Range
}

var everySlot = slots.Range{Last: slots.Count - 1}

func parseClusterSearch(c *engine.Call) (s clusterSearch, _ error) {
	s = clusterSearch{search{ScanOptions: members.DefaultScan()}, everySlot, everySlot}
	for i := 2; i < len(c.Args); i += 2 {
		if !c.Is(i, "SLOT") || i+1 == len(c.Args) {
			if err := s.parseOption(c, i); err != nil {
				return s, err
			}
			if c.Is(i, "MATCH") {
				s.byPattern = slotsOfPattern(c.Args[i+1])
			}
			continue
		}
		if s.bySlot != everySlot {
			return s, errors.New("SLOT option can only be specified once")
		}
		slot, err := c.Int(i + 1)
		if err != nil || slot < 0 || slot >= slots.Count {
			return s, errors.New("Invalid or out of range slot")
		}
		s.bySlot = slots.Range{First: slots.Slot(slot), Last: slots.Slot(slot)}
	}
	return s, nil
}

// slotsOfPattern returns one slot if the pattern has no wildcard before the end of its hash tag.
func slotsOfPattern(pattern []byte) slots.Range {
	if wild := bytes.IndexAny(pattern, `*?[\`); wild >= 0 {
		pattern = pattern[:wild]
		if _, rest, _ := bytes.Cut(pattern, []byte("{")); bytes.IndexByte(rest, '}') < 1 {
			return everySlot
		}
	}
	return slots.Range{First: slots.Of(pattern), Last: slots.Of(pattern)}
}

type clusterScanner struct{ id string }

func (sc clusterScanner) run(c *engine.Call) error {
	if !c.Sharded() {
		return errors.New("This instance has cluster support disabled")
	}
	s, err := parseClusterSearch(c)
	if err != nil {
		return err
	}
	first, last := max(s.bySlot.First, s.byPattern.First), min(s.bySlot.Last, s.byPattern.Last)
	start, found := c.Reply.Mark(), 0
	cursor, valid := parseClusterCursor(c.Args[1])
	switch {
	case string(c.Args[1]) == "0":
		cursor = clusterCursor{slot: first}
	case !valid:
		return errors.New("Invalid cursor")
	case cursor.slot < s.bySlot.First || cursor.slot > s.bySlot.Last:
		return errors.New("Cursor slot mismatch with SLOT argument")
	case cursor.slot < first || cursor.slot > last:
		cursor = clusterCursor{slot: max(cursor.slot, first)}
	default:
		if cursor, found, err = sc.advance(c, &s, cursor, last); err != nil {
			return err
		}
	}
	next := "0"
	if cursor.slot <= last {
		next = cursor.String()
	}
	var head resp.Writer
	head.Array(2)
	head.BulkString(next)
	head.Array(found)
	c.Reply.Buf = slices.Insert(c.Reply.Buf, int(start), head.Buf...)
	return nil
}

// advance replies with keys from the cursor's slot, which is held, and from those after
// it that have the same route. After a move or a failover it begins the slot again.
func (sc clusterScanner) advance(c *engine.Call, s *clusterSearch, from clusterCursor, last slots.Slot) (next clusterCursor, found int, _ error) {
	routes, start := c.State().Routes, c.Reply.Mark()
	route, end := routes.Slots[from.slot], from.slot
	switch {
	case route.Status == admission.Migrating, route.Status == admission.Importing:
		return from, 0, engine.Error("TRYAGAIN The slot of this cursor is moving; send it again")
	case route.Status != admission.Served && route.Status != admission.Replicated:
		return from, 0, nil // it has changed since the request was admitted
	case from.scanner != sc.id:
		from.place = 0
	}
	for end < last && routes.Slots[end+1] == route {
		end++
	}
	next.scanner = sc.id
	next.slot, next.place = c.Keys.ScanSlots(slots.Range{First: from.slot, Last: end}, from.place, s.Count, s.replier(c, &found))
	if c.State().Routes != routes { // a slot that was not held may have left, and been dropped
		c.Reply.Rewind(start)
		return from, 0, nil
	}
	return next, found, nil
}
