// Package database names the numbered databases that SELECT chooses among, and a key in one.
package database

import (
	"bytes"
	"strconv"
)

// ID is the number of a database.
type ID uint16

// Max is the most databases that a node can have.
const Max = 16384

// Key is a key with its database.
type Key struct {
	DB   ID
	Name string
}

func (id ID) String() string { return strconv.Itoa(int(id)) }

// Parse reads the number of a database, and reports whether a node can have that one.
func Parse(text []byte) (ID, bool) {
	n, err := strconv.ParseUint(string(text), 10, 16)
	return ID(n), err == nil && n < Max && (text[0] != '0' || len(text) == 1) // SELECT takes no leading zero
}

// AppendSelect appends the record by which a log changes to a database.
func AppendSelect(dst []byte, id ID) []byte {
	var digits [5]byte
	number := strconv.AppendUint(digits[:0], uint64(id), 10)
	dst = append(append(dst, "*2\r\n$6\r\nSELECT\r\n$"...), '0'+byte(len(number)), '\r', '\n')
	return append(append(dst, number...), '\r', '\n')
}

// Selected returns the database that a command changes to, if it is a SELECT of one.
func Selected(args [][]byte) (ID, bool) {
	const name = "SELECT"
	if len(args) != 2 || len(args[0]) != len(name) || !bytes.EqualFold(args[0], []byte(name)) {
		return 0, false
	}
	return Parse(args[1])
}
