package malformed

import (
	"encoding/binary"
	"hash/crc64"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// fixtures makes a small and a large key of each type, all in one slot.
var fixtures = func() (requests [][]string) {
	for _, line := range []string{
		"SET {k}string 10", "SET {k}expiring text EX 1000", "PFADD {k}hll a b c", "GEOADD {k}geo 13 38 a 15 37 b",
		"RPUSH {k}list a b 1", "SADD {k}set a b", "SADD {k}ints 1 2 3", "HSET {k}hash a 1 b x", "ZADD {k}zset 1 a 2 b inf c",
		"XADD {k}stream 1-1 a 1", "XADD {k}stream 2-0 b 2", "XGROUP CREATE {k}stream a 0", "XREADGROUP GROUP a a COUNT 1 STREAMS {k}stream >",
		"BF.ADD {k}bloom a", "CF.ADD {k}cuckoo a",
	} {
		requests = append(requests, strings.Fields(line))
	}
	for _, name := range []string{"HSET", "RPUSH", "SADD", "ZADD"} {
		request := []string{name, "{k}large-" + name, "1", "a", "1", strings.Repeat("long", 3000)}
		for i := range 20 {
			request = append(request, strconv.Itoa(i), strconv.Itoa(i))
		}
		requests = append(requests, request)
	}
	return requests
}()

var keys = func() []string {
	names := []string{"{k}missing"}
	for _, request := range fixtures {
		names = append(names, request[slices.IndexFunc(request, func(arg string) bool { return strings.HasPrefix(arg, "{k}") })])
	}
	return slices.Compact(names)
}()

var (
	ordinary = strings.Fields("0 1 1 2 3 -1 10 a a b")
	extreme  = append(strings.Fields(`-0 -2 7 63 64 65 255 16383 16384 65536 2147483647 2147483648 -2147483648 4294967295 4294967296
		9223372036854775807 -9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551615 4611686018427387904
		9223372036854775 inf -inf nan 1e308 -1e308 1e-320 0.5 0.999999999999 180 -85.05112878 0x10 (1 (inf ( [a (a [ - + * $ > ~ = # % & ?
		0-0 0-1 1-* (0-0 18446744073709551615-18446744073709551615 (18446744073709551615-18446744073709551615
		i64 u63 i1 u0 #1 #9223372036854775807 km {k}* {k}*->a [^ \ {} other elsewhere`),
		"", " ", "\r\n", "\x00", "\xff\xfe", "return redis.call(unpack(ARGV))", strings.Repeat("9", 400), strings.Repeat("x", 70_000))
)

// subject is a command or a subcommand, with what has been learnt of it.
type subject struct {
	name     []string
	arity    int
	firstKey int
	blocks   bool
	// keywords are the words in capitals that its family's source has.
	keywords []string
	// accepted are requests that got further than the earlier ones, by their replies.
	accepted [][]string
	replies  map[string]bool
}

// subjects returns every command that a server has.
func subjects(t *testing.T, s *proc.Server) (all []*subject) {
	t.Helper()
	families := familyKeywords(t)
	var add func(wire.Reply)
	add = func(entry wire.Reply) {
		arity, _ := entry.Elems[1].Int()
		firstKey, _ := entry.Elems[3].Int()
		one := &subject{
			name: strings.Split(strings.ToUpper(entry.Elems[0].Text), "|"), arity: int(arity), firstKey: int(firstKey),
			blocks: slices.Contains(entry.Elems[2].Strings(), "blocking"), replies: map[string]bool{},
		}
		for _, words := range families {
			if slices.Contains(words, one.name[0]) {
				one.keywords = append(one.keywords, words...)
			}
		}
		all = append(all, one)
		for _, sub := range entry.Elems[9].Elems {
			add(sub)
		}
	}
	for _, entry := range s.Must(t, "COMMAND").Elems {
		add(entry)
	}
	return all
}

func familyKeywords(t *testing.T) (families [][]string) {
	t.Helper()
	root, err := proc.Root()
	rig.Check(t, err)
	files, _ := filepath.Glob(filepath.Join(root, "internal/commands/*cmd/*.go"))
	if len(files) == 0 {
		t.Fatal("the commands' source has moved")
	}
	literal, declared := regexp.MustCompile(`"([A-Z][A-Z0-9_.-]+)"`), map[string][]string{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		rig.Check(t, err)
		var words []string
		for _, match := range literal.FindAllSubmatch(source, -1) {
			words = append(words, string(match[1]))
		}
		if !strings.HasSuffix(file, "_test.go") {
			// A command's own file counts twice.
			families, declared[filepath.Dir(file)] = append(families, words), append(declared[filepath.Dir(file)], words...)
		}
	}
	for _, file := range files {
		families = append(families, slices.Compact(slices.Sorted(slices.Values(declared[filepath.Dir(file)]))))
		delete(declared, filepath.Dir(file))
	}
	return families
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (s *subject) argument(r *rand.Rand) string {
	switch n := r.IntN(10); {
	case n < 3:
		return pick(r, ordinary)
	case n < 4:
		return pick(r, keys)
	case n < 7 && len(s.keywords) > 0:
		return pick(r, s.keywords)
	}
	return pick(r, extreme)
}

// request changes one that was accepted, or makes one up.
func (s *subject) request(r *rand.Rand) []string {
	if len(s.accepted) == 0 || r.IntN(5) == 0 {
		request := slices.Clone(s.name)
		for length := max(s.arity, -s.arity) + pick(r, []int{-1, 0, 0, 0, 0, 1, 2, 3}); len(request) < length; {
			request = append(request, pick(r, []string{pick(r, ordinary), s.argument(r)}))
		}
		if s.firstKey > 0 && s.firstKey < len(request) {
			request[s.firstKey] = pick(r, keys)
		}
		return request
	}
	request := slices.Clone(pick(r, s.accepted))
	at := len(s.name) + r.IntN(len(request)-len(s.name)+1)
	switch n := r.IntN(10); {
	case at == len(request) && len(s.keywords) > 0:
		return append(request, []string{pick(r, s.keywords), s.argument(r), s.argument(r)}[:1+r.IntN(3)]...)
	case at == len(request), n == 0:
		return slices.Insert(request, at, s.argument(r))
	case n == 1:
		return slices.Delete(request, at, at+1)
	case at == s.firstKey:
		request[at] = pick(r, keys)
	case n < 7:
		request[at] = pick(r, extreme)
	default:
		request[at] = s.argument(r)
	}
	return request
}

var quoted = regexp.MustCompile(`(?s)['"0-9].*`)

// learn keeps a request whose length and kind of reply are new.
func (s *subject) learn(request []string, reply wire.Reply) {
	kind := string(reply.Kind) + strconv.FormatBool(reply.Nil || reply.Text == "0" || reply.IsAggregate() && len(reply.Elems) == 0)
	if reply.Kind == wire.Error {
		if kind = quoted.ReplaceAllString(reply.Text, ""); strings.HasPrefix(kind, "ERR syntax") || strings.HasPrefix(kind, "ERR wrong number") {
			return
		}
	} else {
		kind += strconv.Itoa(len(request)) + strings.Join(slices.DeleteFunc(slices.Clone(request), func(arg string) bool {
			return !slices.Contains(s.keywords, arg) && !slices.Contains(keys, arg)
		}), " ")
	}
	if !s.replies[kind] && len(request) < 16 {
		s.replies[kind], s.accepted = true, append(s.accepted, request)
	}
}

var jones = crc64.MakeTable(0x95ac9329ac4bc9b5)

// damage changes a byte of what DUMP gave, and mends the checksum.
func damage(r *rand.Rand, payload string) string {
	const version, checksum = 2, 8
	body := []byte(payload[:len(payload)-checksum])
	at := r.IntN(len(body) - version)
	body[at] = pick(r, []byte{0, 0x7f, 0x80, 0x81, 0xff, body[at] + 1, body[at] - 1, byte(r.Uint32())})
	return string(binary.LittleEndian.AppendUint64(body, ^crc64.Update(math.MaxUint64, jones, body)))
}
