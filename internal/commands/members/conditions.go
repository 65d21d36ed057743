package members

import (
	"fmt"

	"shoal/internal/engine"
)

// Conditions are the options of EXPIRE and HEXPIRE.
type Conditions struct{ ifLasting, ifExpiring, ifLater, ifSooner bool }

// ParseConditions reads NX, XX, GT and LT.
func ParseConditions(args [][]byte) (o Conditions, err error) {
	for _, arg := range args {
		switch {
		case engine.Is(arg, "NX"):
			o.ifLasting = true
		case engine.Is(arg, "XX"):
			o.ifExpiring = true
		case engine.Is(arg, "GT"):
			o.ifLater = true
		case engine.Is(arg, "LT"):
			o.ifSooner = true
		default:
			return o, fmt.Errorf("Unsupported option %.128s", arg)
		}
	}
	switch {
	case o.ifLasting && (o.ifExpiring || o.ifLater || o.ifSooner):
		err = engine.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case o.ifLater && o.ifSooner:
		err = engine.Error("ERR GT and LT options at the same time are not compatible")
	}
	return o, err
}

// Allow reports whether an expiry time may be replaced. What lasts, with 0, counts as
// expiring later than any time.
func (o Conditions) Allow(old, next int64) bool {
	if old == 0 {
		return !o.ifExpiring && !o.ifLater
	}
	return !o.ifLasting && (!o.ifLater || next > old) && (!o.ifSooner || next < old)
}
