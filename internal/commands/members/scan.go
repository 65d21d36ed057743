// Package members holds what the commands of hashes, sets and sorted sets have
// in common: scanning a collection, and drawing from it at random. It may import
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

// Page is one call of HSCAN, SSCAN or ZSCAN.
type Page struct {
	Cursor uint64
	// Count is about how many members to visit.
	Count int

	reply    *resp.Writer
	pattern  []byte
	filtered bool
	bare     bool // members come without their values or scores
	written  int
}

// Add replies with a member, if it matches, and with its value or score, if
// that is wanted.
func (p *Page) Add(member, companion []byte) {
	if p.filtered && !glob.Match(p.pattern, member) {
		return
	}
	p.reply.Bulk(member)
	p.written++
	if !p.bare {
		p.reply.Bulk(companion)
		p.written++
	}
}

// Scan runs the scan command of a type. If the key is there, fill adds members
// to the page and returns the next cursor.
func Scan(c *engine.Call, of value.Type, fill func(value.Value, *Page) (next uint64)) error {
	// Like strtoull, Redis takes blanks and a plus sign before the digits.
	digits := strings.TrimPrefix(strings.TrimLeft(string(c.Args[2]), " \t\n\v\f\r"), "+")
	cursor, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return errCursor
	}
	v, found, err := c.Get(c.Args[1], of)
	if err != nil {
		return err
	}
	page := Page{Cursor: cursor, Count: defaultScanCount, reply: c.Reply, bare: of == value.Set}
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
		switch hasArgument := i+1 < len(c.Args); {
		case c.Is(i, "COUNT") && hasArgument:
			i++
			count, err := c.Int(i)
			if err != nil {
				return err
			}
			if count < 1 {
				return engine.ErrSyntax
			}
			p.Count = int(count)
		case c.Is(i, "MATCH") && hasArgument:
			i++
			p.pattern, p.filtered = c.Args[i], string(c.Args[i]) != "*"
		case c.Is(i, "NOVALUES"):
			if p.bare = true; of != value.Hash {
				return errNoValues
			}
		case c.Is(i, "NOSCORES"):
			if p.bare = true; of != value.SortedSet {
				return errNoScores
			}
		default:
			return engine.ErrSyntax
		}
	}
	return nil
}
