package chaos

import (
	"fmt"

	"shoal/slots"
)

func moveSlots(f *fault) error {
	count := 1 + f.dice.IntN(slots.Count/8)
	first := f.dice.IntN(slots.Count - count + 1)
	_, err := f.operate("move", f.via(), "--slots", fmt.Sprintf("%d-%d", first, first+count-1), "--to", f.pick(f.masters(f.view)).Addr())
	return err
}

func rebalance(f *fault) error {
	_, err := f.operate("rebalance", f.via())
	return err
}
