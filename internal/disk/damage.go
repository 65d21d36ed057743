package disk

import (
	"context"
	"errors"
	"io/fs"
)

// DamageError says that what a file or directory holds cannot be loaded.
type DamageError struct {
	// Path is what would have to be moved away to start without it.
	Path string
	Err  error
}

func (e *DamageError) Error() string { return e.Err.Error() }
func (e *DamageError) Unwrap() error { return e.Err }

// Damage marks an error of loading path, unless it says nothing about the content.
func Damage(path string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	return &DamageError{path, err}
}
