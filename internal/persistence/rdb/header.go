package rdb

import "bufio"

// CheckHeader returns an error unless r starts an RDB file of a version that Load
// reads. It consumes nothing.
func CheckHeader(r *bufio.Reader) error {
	header, err := r.Peek(len(magic))
	if err == nil {
		_, err = parseMagic(string(header))
	}
	return err
}
