package gossip

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/base/version"
)

// speaking pretends to be another release.
func speaking(oldest, newest version.Protocol) func(*Config) {
	return func(c *Config) { c.protocols = version.Range{Oldest: oldest, Newest: newest} }
}

// serveAll opens a channel, a service and a pipe, which are all named x.
func serveAll(t *testing.T, b *Bus) <-chan []byte {
	b.Handle("x", func(_ context.Context, _ Peer, request []byte) ([]byte, error) { return request, nil })
	b.HandlePipe("x", func(_ context.Context, _ Peer, conn net.Conn) { _, _ = conn.Write([]byte("piped")) })
	return inbox(t, b, "x")
}

func TestALaterReleaseSpeaksThisOnesNewestVersion(t *testing.T) {
	newest := version.Protocols.Newest
	for _, later := range []func(*Config){speaking(version.First, newest+1), speaking(newest, newest+5)} {
		for _, edits := range [][2]func(*Config){{later, knowing()}, {knowing(), later}} {
			listener := start(t, "a", edits[0])
			got := serveAll(t, listener)
			dialler := start(t, "b", edits[1], knowing(listener.Self()))

			dialler.Open("x", Callbacks{}).Send("a", []byte("sent"))
			next(t, got)
			for _, b := range []*Bus{listener, dialler} {
				if links := b.Links(); len(links) != 1 || links[0].Protocol != int(newest) {
					t.Errorf("%s has the links %v", b.Self().ID, links)
				}
			}
			_, _, err := dialler.Call(t.Context(), listener.Self().Addr, "x", nil)
			ensure.NoError(t, err)
			pipe, err := dialler.DialPipe(t.Context(), "a", "x")
			ensure.NoError(t, err)
			if text, err := io.ReadAll(pipe); string(text) != "piped" || pipe.Close() != nil {
				t.Errorf("the pipe gave %q, %v", text, err)
			}
		}
	}
}

// lines is a log that a test can wait on.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func (l lines) attach(c *Config) { c.Logger = slog.New(slog.NewTextHandler(l, nil)) }

func TestReleasesThatShareNoVersionBothSaySo(t *testing.T) {
	const want = "one node speaks versions 1 to 2 of the cluster protocol and the other versions 3 to 4"
	this, later := speaking(1, 2), speaking(3, 4)
	for _, edits := range [][2]func(*Config){{later, this}, {this, later}} {
		logs := [2]lines{make(lines, 1), make(lines, 1)}
		listener := start(t, "a", edits[0], logs[0].attach)
		serveAll(t, listener)
		dialler := start(t, "b", edits[1], logs[1].attach, knowing(listener.Self()))

		_, _, callErr := dialler.Call(t.Context(), listener.Self().Addr, "x", nil)
		_, pipeErr := dialler.DialPipe(t.Context(), "a", "x")
		for _, err := range []error{callErr, pipeErr, errors.New(next(t, logs[0])), errors.New(next(t, logs[1]))} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		link := dialler.Open("x", Callbacks{})
		link.Watch("a")
		awaitState(t, link, "a", linkRejected)
	}
}

func TestAGreetingWithoutARangeSpeaksTheFirstVersion(t *testing.T) {
	a := start(t, "a")
	got := inbox(t, a, "x")
	sendRaw(t, a, sample(t, "link-v1.bin"))
	next(t, got)
	if links := a.Links(); len(links) != 1 || links[0].Protocol != 1 {
		t.Errorf("the links are %v", links)
	}

	w, err := readGreeting[welcome](sendRaw(t, start(t, "a", speaking(2, 3)), sample(t, "link-v1.bin")))
	if err != nil || !strings.Contains(w.Refusal, "version 1 of the cluster protocol and the other versions 2 to 3") {
		t.Errorf("got %q, %v", w.Refusal, err)
	}
}

func TestVersion2GreetingsAreReadAndWrittenAlike(t *testing.T) {
	from := samplePeer
	from.Process = "00000000000000070000abcd"
	protocols, rival := version.Range{Oldest: 1, Newest: 2}, &claim{from, confirmed}
	h := hello{From: from, Protocols: protocols, Service: claimService, Rival: rival}
	w := welcome{From: from, Protocols: protocols, Standing: running, Refusal: "no", Twin: rival}
	var written bytes.Buffer
	ensure.NoError(t, errors.Join(writeGreeting(&written, h), writeGreeting(&written, w)))
	if want := sample(t, "claim-v2.bin"); !bytes.Equal(written.Bytes(), want) {
		t.Errorf("wrote %q\nwant  %q", written.Bytes(), want)
	}
	readH, errH := readGreeting[hello](&written)
	readW, errW := readGreeting[welcome](&written)
	if err := errors.Join(errH, errW); err != nil || *readH.Rival != *rival || *readW.Twin != *rival {
		t.Errorf("read %v and %v, %v", readH, readW, err)
	}
}
