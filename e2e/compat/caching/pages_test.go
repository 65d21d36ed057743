// Package caching runs the examples of the pages on caching against real clusters,
// and tests what becomes of leases there.
package caching

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

var (
	example  = regexp.MustCompile("(?s)```(\\w*)\n(.*?)\n```")
	exchange = regexp.MustCompile(`^(\w*)> (.*?) *# (.+)$`)
	between  = regexp.MustCompile(`^(\d+) to (\d+)$`)
)

func TestThePagesExamples(t *testing.T) {
	t.Parallel()
	usual, fresh := rig.Run(t, rig.Options{}), rig.Run(t, rig.Options{Masters: 1})
	for _, name := range []string{"caching.md", "filters.md"} {
		page, err := os.ReadFile(filepath.Join("../../../docs", name))
		rig.Check(t, err)
		if !example.Match(page) {
			t.Errorf("%s has no examples", name)
		}
		for section := range strings.SplitSeq(string(page), "\n## ") {
			blocks := example.FindAllStringSubmatch(section, -1)
			if len(blocks) == 0 {
				continue
			}
			title, _, _ := strings.Cut(section, "\n")
			t.Run(title, func(t *testing.T) {
				r := &reader{t: t, usual: usual, fresh: fresh, waiting: map[string]*wire.Conn{}, names: map[string]string{}}
				for _, block := range blocks {
					if block[1] == "sh" {
						r.shell(block[2])
					} else {
						r.transcript(block[2])
					}
				}
			})
		}
	}
}

// reader does what one section of a page says.
type reader struct {
	t *testing.T
	// fresh is the cluster of the client "new", and of the port 40001.
	usual, fresh *rig.Cluster
	// waiting holds the connections of the clients that are blocked.
	waiting map[string]*wire.Conn
	// names holds what each word in angle brackets has stood for.
	names map[string]string
}

func (r *reader) shell(script string) {
	script = strings.NewReplacer("127.0.0.1:30001", r.usual.Addrs()[0], "127.0.0.1:40001", r.fresh.Addrs()[0]).Replace(script)
	sh := exec.CommandContext(r.t.Context(), "sh", "-ec", `shoal() { "$0" "$@"; }; `+script, proc.ShoalPath(r.t))
	sh.Dir = r.t.TempDir()
	if out, err := sh.CombinedOutput(); err != nil {
		r.t.Fatalf("%s\n%v\n%s", script, err, out)
	}
}

func (r *reader) transcript(text string) {
	timePasses := false
	for line := range strings.SplitSeq(text, "\n") {
		parts := exchange.FindStringSubmatch(line)
		switch {
		case strings.HasPrefix(line, "("):
		case parts == nil:
			r.t.Fatalf("%q is neither a remark nor a command with its reply", line)
		case timePasses:
			proc.Eventually(r.t, line, func() error { return r.exchange(parts[1], parts[2], parts[3]) })
		default:
			if err := r.exchange(parts[1], parts[2], parts[3]); err != nil {
				r.t.Fatalf("%s: %v", line, err)
			}
		}
		timePasses = strings.HasSuffix(line, "time passes)")
	}
}

func (r *reader) exchange(client, request, want string) error {
	args := strings.Fields(request)
	if len(args) == 0 {
		reply, err := r.waiting[client].Receive()
		rig.Check(r.t, err)
		return r.match(reply, want)
	}
	for i, arg := range args {
		if known, ok := r.names[arg]; ok {
			args[i] = known
		}
	}
	for _, node := range r.nodesFor(client, args) {
		if want == "waits" {
			r.waiting[client] = block(r.t, node, args...)
		} else if err := r.match(node.Must(r.t, args...), want); err != nil {
			return err
		}
	}
	return nil
}

// nodesFor returns the master of a command's key, or every node if it has none.
func (r *reader) nodesFor(client string, args []string) []*rig.Node {
	c := r.usual
	if client == "new" {
		c = r.fresh
	}
	keys, err := c.Nodes[0].Do(append([]string{"COMMAND", "GETKEYS"}, args...)...)
	if rig.Check(r.t, err); len(keys.Elems) == 0 {
		return c.Nodes
	}
	master, _ := c.MustShard(r.t, keys.Elems[0].Text)
	return []*rig.Node{master}
}

func (r *reader) match(reply wire.Reply, want string) error {
	got, wanted := flatten(reply), strings.Fields(want)
	if bounds := between.FindStringSubmatch(want); bounds != nil {
		low, _ := strconv.ParseInt(bounds[1], 10, 64)
		high, _ := strconv.ParseInt(bounds[2], 10, 64)
		if n, ok := reply.Int(); ok && low <= n && n <= high {
			return nil
		}
	}
	same := len(got) == len(wanted)
	for i := 0; same && i < len(got); i++ {
		if known, ok := r.names[wanted[i]]; ok {
			same = got[i] == known
		} else if strings.HasPrefix(wanted[i], "<") {
			r.names[wanted[i]] = got[i]
		} else {
			same = got[i] == wanted[i]
		}
	}
	if !same {
		return fmt.Errorf("got %v", reply)
	}
	return nil
}

func flatten(reply wire.Reply) (words []string) {
	if reply.Nil {
		return []string{"nil"}
	} else if !reply.IsAggregate() {
		return []string{reply.Text}
	}
	for _, element := range reply.Elems {
		words = append(words, flatten(element)...)
	}
	return words
}

// block sends a command on a new connection, and returns once it is the node's one blocked client.
func block(t *testing.T, node *rig.Node, args ...string) *wire.Conn {
	t.Helper()
	conn := node.Connect(t)
	rig.Check(t, conn.Send(args...))
	proc.Eventually(t, wire.Format(args)+" blocks", func() error { return node.Expect("blocked_clients", "1", "INFO", "clients") })
	return conn
}
