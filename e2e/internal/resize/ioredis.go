package resize

import (
	"bufio"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

//go:embed ioredis.js
var ioredisScript string

type ioredis struct {
	child  *proc.Child
	input  io.Closer
	output *os.File
	lines  *bufio.Reader
}

// nodeCommand runs a script where it finds the packages of e2e/package.json.
func nodeCommand(script string, args ...string) (*exec.Cmd, error) {
	root, err := proc.Root()
	cmd := exec.Command("node", append([]string{"-e", script}, args...)...)
	cmd.Dir = filepath.Join(root, "e2e")
	return cmd, err
}

// Installed returns an error if Node.js or ioredis is missing.
func Installed() error {
	cmd, err := nodeCommand("require.resolve('ioredis')")
	if err == nil && cmd.Run() != nil {
		return errors.New("Node.js or ioredis is not installed; run: npm ci --prefix e2e")
	}
	return err
}

func startIoredis(seed *rig.Node) (*ioredis, error) {
	if err := Installed(); err != nil {
		return nil, err
	}
	cmd, err := nodeCommand(ioredisScript, seed.Host, strconv.Itoa(seed.Port),
		strconv.Itoa(writerCount), strconv.FormatInt(pace.Milliseconds(), 10), strconv.Itoa(lastWrites))
	if err != nil {
		return nil, err
	}
	output, printed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer printed.Close()
	cmd.Stdout, cmd.Stderr = printed, os.Stderr
	i := &ioredis{output: output, lines: bufio.NewReader(output)}
	if i.input, err = cmd.StdinPipe(); err == nil {
		i.child, err = proc.Spawn(cmd)
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	if _, err := i.readLine(); err != nil {
		i.close()
		return nil, err
	}
	return i, nil
}

func (i *ioredis) readLine() ([]byte, error) {
	_ = i.output.SetReadDeadline(time.Now().Add(proc.Patience))
	line, err := i.lines.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("waiting for ioredis: %w", err)
	}
	return line, nil
}

func (i *ioredis) finish() (felt traffic.Felt, err error) {
	_ = i.input.Close()
	line, err := i.readLine()
	if err != nil {
		return felt, err
	}
	err = json.Unmarshal(line, &felt)
	return felt, err
}

func (i *ioredis) close() {
	i.child.Kill()
	_ = i.output.Close()
}
