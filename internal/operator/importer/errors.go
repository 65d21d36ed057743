package importer

import (
	"errors"
	"fmt"
)

// fatalError ends the import. After any other error, a follower connects again.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// fatal returns nil for nil.
func fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

func fatalf(format string, args ...any) error { return fatalError{fmt.Errorf(format, args...)} }

func isFatal(err error) bool { return errors.As(err, new(fatalError)) }
