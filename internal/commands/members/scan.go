// Package members holds what the commands of hashes, sets and sorted sets have
// in common: scanning a collection, drawing from it at random and removing from
// it. SCAN and EXPIRE share their options. The package may import
// whatever a command family may.
package members

import (
	"strconv"
	"strings"

	"shoal/internal/base/glob"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

const (
	errCursor   engine.Error = "ERR invalid cursor"
	errNoValues engine.Error = "ERR NOVALUES option can only be used in HSCAN"
	errNoScores engine.Error = "ERR NOSCORES option can only be used in ZSCAN"

	defaultScanCount = 10
)

// ScanOptions are the options that SCAN shares with the scans of collections.
type ScanOptions struct {
	// Count is about how many keys or members to visit.
	Count int

	pattern  []byte
	filtered bool
}

// DefaultScan returns the options of a scan that names none.
func DefaultScan() ScanOptions { return ScanOptions{Count: defaultScanCount} }

// SetPattern does what MATCH does.
func (o *ScanOptions) SetPattern(pattern []byte) {
	o.pattern, o.filtered = pattern, string(pattern) != "*"
}

// Matches reports whether a key or a member belongs in the reply.
func (o *ScanOptions) Matches(name []byte) bool { return !o.filtered || glob.Match(o.pattern, name) }

// Parse reads the option at argument i, and its value. It refuses an option that
// only one of the scans takes, so that scan must look for it first.
func (o *ScanOptions) Parse(c *engine.Call, i int) error {
	switch hasValue := i+1 < len(c.Args); {
	case c.Is(i, "COUNT") && hasValue:
		count, err := c.Int(i + 1)
		if err != nil {
			return err
		}
		if count < 1 {
			return engine.ErrSyntax
		}
		o.Count = int(count)
	case c.Is(i, "MATCH") && hasValue:
		o.SetPattern(c.Args[i+1])
	case c.Is(i, "NOVALUES"):
		return errNoValues
	case c.Is(i, "NOSCORES"):
		return errNoScores
	default:
		return engine.ErrSyntax
	}
	return nil
}

// Page is one call of HSCAN, SSCAN or ZSCAN.
type Page struct {
	ScanOptions
	Cursor uint64

	reply   *resp.Writer
	bare    bool // members come without their values or scores
	written int
}

// Add replies with a member, if it matches, and with its value or score, if
// that is wanted.
func (p *Page) Add(member, companion []byte) {
	if !p.Matches(member) {
		return
	}
	p.reply.Bulk(member)
	p.written++
	if !p.bare {
		p.reply.Bulk(companion)
		p.written++
	}
}

// ParseCursor reads a cursor as Valkey does: it refuses a plain negative integer, and gives
// the rest to C's strtoull, which takes blanks and a sign before the digits.
func ParseCursor(text []byte) (uint64, error) {
	if n, ok := resp.ParseInt(text); ok && n < 0 {
		return 0, errCursor
	}
	digits, negated := strings.CutPrefix(strings.TrimLeft(string(text), " \t\n\v\f\r"), "-")
	if !negated {
		digits = strings.TrimPrefix(digits, "+")
	}
	cursor, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0, errCursor
	} else if negated {
		return -cursor, nil
	}
	return cursor, nil
}

// Scan runs the scan command of a type. If the key is there, fill adds members
// to the page and returns the next cursor.
func Scan(c *engine.Call, of value.Type, fill func(value.Value, *Page) (next uint64)) error {
	cursor, err := ParseCursor(c.Args[2])
	if err != nil {
		return err
	}
	v, found, err := c.Get(c.Args[1], of)
	if err != nil {
		return err
	}
	page := Page{ScanOptions: DefaultScan(), Cursor: cursor, reply: c.Reply, bare: of == value.Set}
	start, next := c.Reply.Mark(), uint64(0)
	if found {
		if err := page.parseOptions(c, of); err != nil {
			return err
		}
		next = fill(v, &page)
	}
	c.Reply.PageAt(start, next, page.written)
	return nil
}

func (p *Page) parseOptions(c *engine.Call, of value.Type) error {
	for i := 3; i < len(c.Args); i++ {
		if of == value.Hash && c.Is(i, "NOVALUES") || of == value.SortedSet && c.Is(i, "NOSCORES") {
			p.bare = true
			continue
		}
		if err := p.Parse(c, i); err != nil {
			return err
		}
		i++ // past the option's value
	}
	return nil
}
