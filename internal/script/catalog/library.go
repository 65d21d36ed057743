package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/base/words"
	"shoal/internal/replication/replog"
)

// ErrEngine means that a library is not written in Lua.
var ErrEngine = errors.New("not found")

// Library is the code of some functions. It does not change once it is in a catalog.
type Library struct {
	Name string
	// Code starts with the line that names the library.
	Code string

	serial Cursor
}

// ParseLibrary reads a library's first line. Its errors are Valkey's.
func ParseLibrary(code string) (*Library, error) {
	line, _, whole := strings.Cut(code, "\n")
	if !strings.HasPrefix(line, "#!") {
		return nil, errors.New("Missing library metadata")
	}
	parts, err := words.Split(line)
	if !whole || err != nil {
		return nil, errors.New("Invalid library metadata")
	}
	l, named := &Library{Code: code}, false
	for _, part := range parts[1:] {
		switch key, name, ok := strings.Cut(part, "="); {
		case !ok || !strings.EqualFold(key, "name"):
			return nil, fmt.Errorf("Invalid metadata value given: %.128s", part)
		case named:
			return nil, errors.New("Invalid metadata value, name argument was given multiple times")
		default:
			l.Name, named = name, true
		}
	}
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	switch engine := parts[0][len("#!"):]; {
	case !named:
		return nil, errors.New("Library name was not given")
	case l.Name == "" || strings.Trim(l.Name, letters) != "":
		return nil, errors.New("Library names can only contain letters, numbers, or underscores(_) and must be at least one character long")
	case !strings.EqualFold(engine, "lua"):
		return nil, fmt.Errorf("Engine '%.128s' %w", engine, ErrEngine)
	}
	return l, nil
}

// Body returns the code after the first line. It keeps its line numbers.
func (l *Library) Body() string { return l.Code[strings.IndexByte(l.Code, '\n'):] }

// Libraries is all of a catalog's libraries at one time. It does not change.
type Libraries struct {
	// All has the oldest first.
	All []*Library
	// Logged is where the log ended after the last change.
	Logged replog.Position
}

var noLibraries Libraries

// Libraries returns the same pointer until they change.
func (c *Catalog) Libraries() *Libraries {
	if l := c.libraries.Load(); l != nil {
		return l
	}
	return &noLibraries
}

// Has reports whether there is a library of that name.
func (l *Libraries) Has(name string) bool {
	return slices.ContainsFunc(l.All, func(held *Library) bool { return held.Name == name })
}

// Without returns the libraries but one.
func (l *Libraries) Without(name string) []*Library {
	return slices.DeleteFunc(slices.Clone(l.All), func(held *Library) bool { return held.Name == name })
}

// With returns the libraries and some more, each of which replaces one of its name.
func (l *Libraries) With(added ...*Library) []*Library {
	newest := make(map[string]*Library, len(added))
	for _, a := range added {
		newest[a.Name] = a
	}
	return slices.DeleteFunc(slices.Concat(l.All, added), func(x *Library) bool { return newest[x.Name] != nil && newest[x.Name] != x })
}

// SetLibraries replaces the libraries.
func (c *Catalog) SetLibraries(all []*Library, logged replog.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range all {
		if l.serial == 0 {
			l.serial = Cursor(c.serial.Add(1))
		}
	}
	c.libraries.Store(&Libraries{All: all, Logged: logged})
}
