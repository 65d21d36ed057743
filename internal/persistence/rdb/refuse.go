package rdb

import (
	"errors"
	"fmt"
)

// ErrUnsupported marks sound data that Shoal cannot hold. It is refused, by
// name, and never dropped.
var ErrUnsupported = errors.New("not supported by Shoal")

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s is %w", fmt.Sprintf(format, args...), ErrUnsupported)
}

// refuseValue says what an encoding is that no codec reads.
func (in *input) refuseValue(encoding code) error {
	const fieldExpiry = "a hash field with its own expiry"
	if in.format == valkey9 && encoding > 22 {
		return fmt.Errorf("unknown record type %d", encoding)
	}
	switch encoding {
	case 6:
		return refuseModuleValue(in.Length())
	case 9:
		return unsupported("a hash in the zipmap encoding of Redis 2.4")
	case 22, 23, 24, 25:
		return unsupported(fieldExpiry)
	case 28:
		return unsupported("the array type")
	}
	return fmt.Errorf("unknown record type %d", encoding)
}

func refuseModuleValue(id uint64) error {
	return unsupported("a value of the module type %s", moduleName(id))
}

// refuseOpcode says what a record is that Shoal has no place for.
func (in *input) refuseOpcode(op code) error {
	switch {
	case op == opModuleAux:
		return unsupported("data of the module %s", moduleName(in.Length()))
	case op == opOldFunction:
		return unsupported("a function from a release candidate of Redis 7.0")
	case in.format == valkey9:
		return unsupported("a slot import that was under way")
	}
	return unsupported("a module's metadata on a key")
}

const moduleLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

// moduleName unpacks a module's id: nine letters of six bits, and ten bits of
// version.
func moduleName(id uint64) string {
	var name [9]byte
	for i := range name {
		name[i] = moduleLetters[id>>(58-6*i)&63]
	}
	return string(name[:])
}
