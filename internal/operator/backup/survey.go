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

// survey finds the owner of every slot. It waits up to
// patience for every owner to answer and, if still is set, for the moves to end.
func survey(ctx context.Context, dialer *remote.Dialer, address string, patience time.Duration, still bool) ([]owner, error) {
	for deadline := time.Now().Add(patience); ; {
		report, err := status.Gather(ctx, dialer.Client, address, answerTimeout)
		if err != nil {
			return nil, err
		}
		if len(report.Unowned) > 0 {
			return nil, fmt.Errorf("the cluster of %s is not complete: slots %s have no master", address, report.Unowned[0])
		}
		owners, err := ownersIn(ctx, dialer, report)
		if err == nil && still && len(report.Moves) > 0 {
			err = errMoving(report.Moves[0])
		}
		if err == nil || time.Now().After(deadline) {
			return owners, err
		}
		if err := pulse.Sleep(ctx, surveyPause); err != nil {
			return nil, err
		}
	}
}

func errMoving(move status.Move) error {
	which := "slots are"
	if len(move.Slots) > 0 {
		which = fmt.Sprintf("slot %d is", move.Slots[0].First)
	}
	return fmt.Errorf("%s being moved (%s); let the move finish, or cancel it, and back up again", which, move.Kind)
}

func ownersIn(ctx context.Context, dialer *remote.Dialer, report *status.Report) (owners []owner, err error) {
	for _, shard := range report.Shards {
		master := shard.Master
		switch {
		case len(shard.Slots) == 0:
			continue
		case master.Facts == nil:
			return nil, fmt.Errorf("%s, the master of slots %s, does not answer: %s", master.Address, shard.Slots[0], master.Error)
		case master.Facts.Loading:
			return nil, fmt.Errorf("%s is still loading its data", master.Address)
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
	return owners, nil
}

func totalKeys(owners []owner) int64 { return sum(owners, func(o owner) int64 { return o.keys }) }

func sum[T any](items []T, of func(T) int64) (total int64) {
	for _, item := range items {
		total += of(item)
	}
	return total
}
