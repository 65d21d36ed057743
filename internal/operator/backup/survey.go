package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/observe/status"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

const (
	answerTimeout = 3 * time.Second
	surveyPause   = 100 * time.Millisecond
)

// An owner is a master that has slots.
type owner struct {
	id, address string
	slots       topology.SlotSet
	// epoch rises when the shard changes its master, and slotsVersion when it loses
	// a slot, so they show a change that has since been undone.
	epoch, slotsVersion string
	keys                int64
}

func sameOwners(a, b []owner) bool {
	return slices.EqualFunc(a, b, func(a, b owner) bool {
		return a.id == b.id && a.epoch == b.epoch && a.slotsVersion == b.slotsVersion && slices.Equal(a.slots, b.slots)
	})
}

// A demand is what a survey waits for.
type demand struct {
	patience time.Duration
	// still waits for the moves to end, too.
	still bool
	// partial lets it go on without the shards that are down when its patience ends.
	// It does not wait at all for those whose slots are excused.
	partial bool
	excused topology.SlotSet
}

// errDown marks slots that cannot be read.
var errDown = errors.New("the cluster is not complete")

// survey finds the owner of every slot.
func survey(ctx context.Context, dialer *remote.Dialer, address string, d demand) ([]owner, error) {
	for deadline := time.Now().Add(d.patience); ; {
		report, err := status.Gather(ctx, dialer.Client, address, answerTimeout)
		if err != nil {
			return nil, err
		}
		if len(report.Unowned) > 0 && !d.partial {
			return nil, fmt.Errorf("%w: slots %s have no master", errDown, report.Unowned[0])
		}
		last := time.Now().After(deadline)
		if last && d.partial {
			d.excused = topology.AllSlots()
		}
		owners, err := ownersIn(ctx, dialer, report, d.excused)
		if err == nil && d.still {
			err = checkStill(report.Moves, owners)
		}
		if err == nil || last {
			return owners, err
		}
		if err := pulse.Sleep(ctx, surveyPause); err != nil {
			return nil, err
		}
	}
}

// checkStill passes over a move that cannot go on, since one of its sides is down.
func checkStill(moves []status.Move, owners []owner) error {
	partial := len(lacking(owners)) > 0
	up := func(id string) bool { return slices.ContainsFunc(owners, func(o owner) bool { return o.id == id }) }
	for _, move := range moves {
		if !partial || up(move.From) && up(move.To) {
			return errMoving(move)
		}
	}
	return nil
}

// lacking returns the slots that none of the owners has.
func lacking(owners []owner) topology.SlotSet {
	rest := topology.AllSlots()
	for _, o := range owners {
		rest = rest.Minus(o.slots)
	}
	return rest
}

func errMoving(move status.Move) error {
	which := "slots are"
	if len(move.Slots) > 0 {
		which = fmt.Sprintf("slot %d is", move.Slots[0].First)
	}
	return fmt.Errorf("%s being moved (%s); let the move finish, or cancel it, and back up again", which, move.Kind)
}

// checkUp refuses a shard whose keys cannot be read.
func checkUp(shard status.Shard) error {
	switch master := shard.Master; {
	case master.Facts == nil:
		return fmt.Errorf("%w: %s, the master of slots %s, does not answer: %s", errDown, master.Address, shard.Slots[0], master.Error)
	case master.Facts.Loading:
		return fmt.Errorf("%w: %s is still loading its data", errDown, master.Address)
	}
	return nil
}

func ownersIn(ctx context.Context, dialer *remote.Dialer, report *status.Report, excused topology.SlotSet) (owners []owner, err error) {
	for _, shard := range report.Shards {
		master := shard.Master
		switch err := checkUp(shard); {
		case len(shard.Slots) == 0, err != nil && len(shard.Slots.Minus(excused)) == 0:
			continue
		case err != nil:
			return nil, err
		case master.Facts.Version > report.Version:
			return nil, errors.New("the cluster's topology keeps changing")
		}
		info, err := dialer.Client(master.Address).ClusterInfo(ctx).Result()
		if err != nil {
			return nil, remote.Explain(master.Address, err)
		}
		owners = append(owners, owner{
			id: master.ID, address: master.Address, slots: shard.Slots, keys: master.Facts.Keys,
			epoch: remote.Info(info).Field("cluster_my_epoch"), slotsVersion: remote.Info(info).Field("cluster_my_slots_version"),
		})
	}
	if len(owners) == 0 {
		return nil, errors.New("no master that has slots is up")
	}
	return owners, nil
}

func addressesOf(owners []owner) []string {
	addresses := make([]string, len(owners))
	for i, o := range owners {
		addresses[i] = o.address
	}
	return addresses
}

func totalKeys(owners []owner) int64 { return sum(owners, func(o owner) int64 { return o.keys }) }

func sum[T any](items []T, of func(T) int64) (total int64) {
	for _, item := range items {
		total += of(item)
	}
	return total
}
