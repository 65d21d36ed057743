package rdb

import (
	"fmt"
	"log/slog"
)

// maxModules bounds the names in Summary.Modules.
const maxModules = 64

// A module tags each item that it writes, so that a server without it can find the end.
const (
	itemEnd = iota
	itemSigned
	itemUnsigned
	itemFloat
	itemDouble
	itemString
)

// skipModuleAux passes over a module's auxiliary record, and returns the module's name.
// Redis Stack writes such records even if no key uses its modules.
func (in *input) skipModuleAux() (name string) {
	name = in.module()
	for in.Err() == nil {
		switch item := in.Length(); item {
		case itemEnd:
			return name
		case itemSigned, itemUnsigned:
			in.Length()
		case itemFloat:
			in.Int32()
		case itemDouble:
			in.Int64()
		case itemString:
			in.String()
		default:
			in.Fail(fmt.Errorf("the module %s wrote an item of the unknown kind %d", name, item))
		}
	}
	return name
}

// LogOmissions warns of what the file held and the load left out, if anything.
func (s Summary) LogOmissions(log *slog.Logger) {
	if len(s.Modules) > 0 {
		log.Warn("loaded every key, but left out the records of modules, such as their settings and search indexes", "modules", s.Modules)
	}
}
