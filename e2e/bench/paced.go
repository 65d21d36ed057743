package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"shoal/e2e/internal/proc"
	"shoal/internal/wire/resp"
)

// pacedKey has its digits replaced by those of a random key.
const pacedKey = "key:000000000000"

// pacedLoad sends requests at a fixed rate, over the connections in turn, whether
// or not earlier ones have been answered. valkey-benchmark waits for each reply,
// and so sends nothing during the very stalls that are to be measured.
type pacedLoad struct {
	args      []string
	replySize int
	keyspace  int
	rate      float64 // a second
	length    time.Duration
}

// apply returns how long after it was due each request was answered. It spins on those cores.
func (p pacedLoad) apply(server *proc.Server, cores string) (waits []time.Duration, err error) {
	sockets := make([]unix.PollFd, connections)
	for i := range sockets {
		conn, err := net.Dial("tcp", server.Addr())
		if err != nil {
			return nil, err
		}
		// A copy of the descriptor that Go's poller does not watch, or each reply would wake a thread.
		file, err := conn.(*net.TCPConn).File() //nolint:forcetypeassert // it was dialled as one
		if _ = conn.Close(); err != nil {
			return nil, err
		}
		fd, err := unix.Dup(int(file.Fd()))
		if _ = file.Close(); err != nil {
			return nil, err
		}
		defer func() { _ = unix.Close(fd) }()
		sockets[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err = pinThread(cores); err == nil {
			waits, err = p.run(sockets)
		}
	}()
	<-done
	return waits, err
}

// pinThread gives the goroutine a thread on those cores, which ends with it.
func pinThread(cores string) error {
	runtime.LockOSThread()
	self, err := os.Readlink("/proc/thread-self")
	if err != nil {
		return err
	}
	if out, err := exec.Command("taskset", "-pc", cores, path.Base(self)).CombinedOutput(); err != nil {
		return fmt.Errorf("taskset: %w: %s", err, out)
	}
	return nil
}

func (p pacedLoad) run(sockets []unix.PollFd) ([]time.Duration, error) {
	request := resp.AppendCommand(nil, p.args...)
	_, digits, _ := bytes.Cut(request, []byte("key:"))
	digits = digits[:len(pacedKey)-len("key:")]
	total := max(1, int(p.rate*p.length.Seconds()))
	waits, received, input := make([]time.Duration, 0, total), make([]int, len(sockets)), make([]byte, 64<<10)
	due := func(request int) time.Duration {
		return time.Duration(float64(request) / p.rate * float64(time.Second))
	}

	for sent, start := 0, time.Now(); len(waits) < total; {
		now := time.Since(start)
		if now > p.length+proc.Patience {
			return nil, fmt.Errorf("%d of %d requests were answered", len(waits), total)
		}
		if sent < total && due(sent) <= now {
			for i, key := len(digits)-1, rand.N(p.keyspace); i >= 0; i, key = i-1, key/10 {
				digits[i] = '0' + byte(key%10)
			}
			socket := &sockets[sent%len(sockets)]
			if n, err := unix.Write(int(socket.Fd), request); n != len(request) {
				return nil, errors.Join(errors.New("the server has stopped reading"), err)
			}
			sent++
		}
		if ready, _ := unix.Poll(sockets, 0); ready <= 0 {
			continue
		}
		for i, socket := range sockets {
			if socket.Revents == 0 {
				continue
			}
			n, err := unix.Read(int(socket.Fd), input)
			if n <= 0 || received[i]%p.replySize == 0 && input[0] == '-' {
				return nil, errors.Join(fmt.Errorf("the server replied %.80q", input[:max(0, n)]), err)
			}
			now := time.Since(start)
			for reply := received[i] / p.replySize; reply < (received[i]+n)/p.replySize; reply++ {
				waits = append(waits, now-due(reply*len(sockets)+i))
			}
			received[i] += n
		}
	}
	return waits, nil
}
