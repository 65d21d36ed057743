package contents

import (
	"errors"
	"fmt"
)

// Compare names a key in which two results of Of differ. It does not pass two that are empty.
func Compare(want, got map[string]string) error {
	for _, keys := range []map[string]string{want, got} {
		for key := range keys {
			if got[key] != want[key] {
				return fmt.Errorf("of %d keys, where %d are wanted, %q is %.300q and not %.300q", len(got), len(want), key, got[key], want[key])
			}
		}
	}
	if len(want) == 0 {
		return errors.New("there are no keys to compare")
	}
	return nil
}
