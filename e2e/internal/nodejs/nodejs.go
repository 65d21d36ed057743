// Package nodejs runs a Node.js program, with the packages of e2e/package.json,
// beside a test or a benchmark. It imports proc.
//
// The program prints a line once it is at work, finishes when its input ends, and
// then prints a report as a line of JSON.
package nodejs

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"shoal/e2e/internal/proc"
)

// Program is a running program whose report is an R.
type Program[R any] struct {
	child  *proc.Child
	input  io.Closer
	output *os.File
	lines  *bufio.Reader
}

func command(source string, args ...string) (*exec.Cmd, error) {
	root, err := proc.Root()
	cmd := exec.Command("node", append([]string{"-e", source}, args...)...)
	cmd.Dir = filepath.Join(root, "e2e")
	return cmd, err
}

// Installed returns an error if Node.js or the package is missing.
func Installed(name string) error {
	cmd, err := command("require.resolve(process.argv[1])", name)
	if err == nil && cmd.Run() != nil {
		return fmt.Errorf("there is no Node.js with %s; run: npm ci --prefix e2e", name)
	}
	return err
}

// Start runs a program's source, and waits until it is at work. The caller must Close it.
func Start[R any](source string, args ...string) (*Program[R], error) {
	cmd, err := command(source, args...)
	if err != nil {
		return nil, err
	}
	output, printed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = printed, os.Stderr
	p := &Program[R]{output: output, lines: bufio.NewReader(output)}
	if p.input, err = cmd.StdinPipe(); err == nil {
		p.child, err = proc.Spawn(cmd)
	}
	_ = printed.Close() // the child has its own copy
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	if _, err := p.readLine(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Program[R]) readLine() ([]byte, error) {
	_ = p.output.SetReadDeadline(time.Now().Add(proc.Patience))
	line, err := p.lines.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("waiting for Node.js: %w", err)
	}
	return line, nil
}

// Finish tells the program to finish, and returns its report.
func (p *Program[R]) Finish() (report R, err error) {
	_ = p.input.Close()
	line, err := p.readLine()
	if err != nil {
		return report, err
	}
	err = json.Unmarshal(line, &report)
	return report, err
}

// Close kills the program.
func (p *Program[R]) Close() {
	p.child.Kill()
	_ = p.output.Close()
}
