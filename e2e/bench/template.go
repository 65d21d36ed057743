package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/internal/wire/resp"
)

// shape is the data that a template works on.
type shape struct {
	name string
	// There are keys collections of that many elements, and strings of that many bytes.
	keys, elements, bytes int
}

// template is a series of commands with ";" between them. Unlike a load it is the same on every
// server, and each use has a number, from which its variables follow:
//
//	$k $o  two keys of one slot that are filled, the next pair for each use
//	$d     a third key of that slot
//	$t     a key of that slot that only this use names
//	$i     the number of the use, from 1
//	$n $m  the number of an element that is there, and its name
//	$x     the name of an element that is not, and that only this use names
//	$v     a string of the shape's size
//	$g     the longitude and the latitude of element $n
//	$s     the number of elements
//
// "[a b]" stands for ten times "a b", with the next $n, $m and $x each time.
type template string

// commands returns the commands of one use.
func (t template) commands(s shape, use int) (commands [][]string) {
	for command := range strings.SplitSeq(string(t), ";") {
		before, rest, _ := strings.Cut(command, "[")
		repeated, after, _ := strings.Cut(rest, "]")
		args := s.expand(nil, before, use, 0)
		for i := range 10 {
			args = s.expand(args, repeated, use, i)
		}
		if args = s.expand(args, after, use, 0); len(args) > 0 {
			commands = append(commands, args)
		}
	}
	return commands
}

// onBothKeys does to $o what the template does to $k.
func (t template) onBothKeys() template {
	return t + ";" + template(strings.ReplaceAll(string(t), "$k", "$o"))
}

func (s shape) expand(args []string, words string, use, repeat int) []string {
	const stride = 7919 // a prime, so that uses go through all elements, out of order
	tag, n := "{"+strconv.Itoa(use%s.keys)+"}", (use/s.keys+repeat)*stride%s.elements
	for word := range strings.FieldsSeq(words) {
		if word == "$g" {
			args = append(args, fmt.Sprint(10+float64(n%100)/100), fmt.Sprint(50+float64(n/100)/100))
			continue
		}
		args = append(args, os.Expand(word, func(name string) string {
			switch name {
			case "k", "o", "d":
				return tag + "key:" + name
			case "t":
				return tag + "key:" + strconv.Itoa(use)
			case "i":
				return strconv.Itoa(use + 1)
			case "n":
				return strconv.Itoa(n + 1)
			case "m":
				return "element:" + strconv.Itoa(10_000_000+n)
			case "x":
				return "new:" + strconv.Itoa(100_000_000_000+10*use+repeat)
			case "v":
				return filler[:s.bytes]
			case "s":
				return strconv.Itoa(s.elements)
			}
			return "$" + name
		}))
	}
	return args
}

var filler = strings.Repeat("0123456789abcdef", 4<<10)

// writes is what each connection sends, in steps. A step is sent once the last has been answered on all.
type writes [][]write

type write struct {
	bytes   []byte
	replies int
}

// deal gives count uses of each template, from first on, to connections that send depth commands at a
// time. With several templates the connections form teams, whose members work on the same use.
func deal(s shape, first, count, conns, depth int, team ...template) (w writes, commands int) {
	w = make(writes, conns)
	for use := first; use < first+count; use++ {
		for member, t := range team {
			own := &w[use%(conns/len(team))*len(team)+member]
			for _, args := range t.commands(s, use) {
				if len(*own) == 0 || (*own)[len(*own)-1].replies == depth {
					*own = append(*own, write{})
				}
				last := &(*own)[len(*own)-1]
				last.bytes, last.replies = resp.AppendCommand(last.bytes, args...), last.replies+1
				commands++
			}
		}
	}
	return w, commands
}

// driver sends writes to one server.
type driver struct {
	*proc.Server
	conns []net.Conn
	input []byte
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

func newDriver(server *proc.Server) (*driver, error) {
	d := &driver{Server: server, input: make([]byte, 1<<20)}
	for range connections {
		conn, err := net.Dial("tcp", server.Addr())
		if err != nil {
			d.hangUp()
			return nil, err
		}
		d.conns = append(d.conns, conn)
	}
	return d, nil
}

func (d *driver) hangUp() {
	for _, conn := range d.conns {
		_ = conn.Close()
	}
}

// send reads every reply even if one is a refusal, so that the driver can go on.
func (d *driver) send(w writes) (refused error) {
	for step, more := 0, true; more; step++ {
		more = false
		for i, own := range w {
			if step < len(own) {
				more, _ = true, d.conns[i].SetDeadline(time.Now().Add(proc.Patience))
				if _, err := d.conns[i].Write(own[step].bytes); err != nil {
					return err
				}
			}
		}
		for i, own := range w {
			if step < len(own) {
				if err := d.receive(d.conns[i], own[step].replies, &refused); err != nil {
					return err
				}
			}
		}
	}
	return refused
}

func (d *driver) receive(conn net.Conn, replies int, refused *error) error {
	var scanner resp.Scanner
	for start, end := 0, 0; replies > 0; {
		length, err := scanner.Next(d.input[start:end])
		if err != nil {
			return err
		}
		if length > 0 {
			if reply := resp.Frame(d.input[start : start+length]); reply.Failed() {
				*refused = refusal(bytes.Clone(reply.Text()))
			}
			start, replies = start+length, replies-1
			continue
		}
		if start, end = 0, copy(d.input, d.input[start:end]); end == len(d.input) {
			d.input = append(d.input, d.input...)
		}
		n, err := conn.Read(d.input[end:])
		if err != nil {
			return err
		}
		end += n
	}
	return nil
}

// pinProcess moves all of this program to those cores.
func pinProcess(cores string) error {
	if out, err := exec.Command("taskset", "-apc", cores, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return fmt.Errorf("taskset: %w: %s", err, out)
	}
	return nil
}
