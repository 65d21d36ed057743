package disk

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

// DamageError says that what a file or directory holds cannot be loaded.
type DamageError struct {
	// Path is what would have to be moved away to start without it.
	Path string
	Err  error
}

func (e *DamageError) Error() string { return e.Err.Error() }
func (e *DamageError) Unwrap() error { return e.Err }

// notDamage are the errors with which sound files fail to load.
var notDamage = []error{context.Canceled, fs.ErrPermission, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE}

// Damage marks an error of loading path, unless it says nothing about the content.
func Damage(path string, err error) error {
	if err == nil || slices.ContainsFunc(notDamage, func(other error) bool { return errors.Is(err, other) }) {
		return err
	}
	return &DamageError{path, err}
}
