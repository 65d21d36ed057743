package aof

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"shoal/internal/base/words"
)

// A part is one file that a manifest lists.
type part struct {
	name     string
	sequence int64
	kind     string
}

const (
	kindBase      = "b"
	kindIncrement = "i"
	// kindHistory marks a file that Redis had yet to delete.
	kindHistory = "h"
)

// A manifest lists the files to load, in order: a base, if any, then increments.
type manifest []part

func parseManifest(text string) (manifest, error) {
	var base, increments manifest
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		p, err := parsePart(line)
		switch {
		case err != nil, p.kind == kindHistory:
		case p.kind == kindBase && len(base) > 0:
			err = errors.New("a second base file")
		case p.kind == kindBase:
			base = manifest{p}
		case len(increments) > 0 && p.sequence <= increments[len(increments)-1].sequence:
			err = errors.New("the sequence numbers do not ascend")
		default:
			increments = append(increments, p)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(base)+len(increments) == 0 {
		return nil, errors.New("it lists no file")
	}
	return append(base, increments...), nil
}

// parsePart reads pairs of words. It skips those it does not know, such as the
// offsets of Redis 8, as Redis does.
func parsePart(line string) (part, error) {
	fields, err := words.Split(line)
	if err != nil {
		return part{}, err
	}
	var p part
	for ; len(fields) >= 2; fields = fields[2:] {
		switch strings.ToLower(fields[0]) {
		case "file":
			p.name = fields[1]
		case "seq":
			p.sequence, err = strconv.ParseInt(fields[1], 10, 62)
		case "type":
			p.kind = strings.ToLower(fields[1])
		}
	}
	switch {
	case err != nil, len(fields) > 0, p.sequence < 1, p.kind != kindBase && p.kind != kindIncrement && p.kind != kindHistory:
		return p, errors.New(`expected "file NAME seq NUMBER type b|h|i"`)
	case !filepath.IsLocal(p.name) || filepath.Base(p.name) != p.name:
		return p, fmt.Errorf("%q is not a plain file name", p.name)
	}
	return p, nil
}

func (m manifest) bytes() []byte {
	var text []byte
	for _, p := range m {
		text = fmt.Appendf(text, "file %s seq %d type %s\n", quote(p.name), p.sequence, p.kind)
	}
	return text
}

// quote returns name as one word of a manifest.
func quote(name string) string {
	var escaped []byte
	for _, c := range []byte(name) {
		if c <= ' ' || c > '~' || c == '"' || c == '\'' || c == '\\' {
			escaped = fmt.Appendf(escaped, `\x%02x`, c)
		} else {
			escaped = append(escaped, c)
		}
	}
	if len(escaped) == len(name) {
		return name
	}
	return `"` + string(escaped) + `"`
}
