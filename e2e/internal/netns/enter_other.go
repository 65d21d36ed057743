//go:build !linux

package netns

import "errors"

// Enter returns why there can be no private network.
func Enter() error { return errors.New("network namespaces need Linux") }
