package operator

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

// Ensure runs create once the nodes have started, unless they have already been
// made a cluster. That cluster may since have failed over, grown or moved slots,
// so whatever starts the nodes can run Ensure each time.
func (o *Operator) Ensure(ctx context.Context, addresses []string, create func() error) error {
	for _, address := range addresses {
		if err := remote.CheckAddress(address); err != nil {
			return err
		}
	}
	ids, err := o.awaitStarted(ctx, addresses)
	if err != nil {
		return err
	}
	c, err := o.survey(ctx, addresses[0])
	if err != nil {
		return err
	}
	isStranger := func(id string) bool {
		_, node := c.find(id)
		return node == nil
	}
	// Slots are given last, so a creation that was cut short leaves some unowned.
	if len(c.Unowned) > 0 || slices.ContainsFunc(ids, isStranger) {
		return create()
	}
	o.Report.Say("The nodes already form a cluster.")
	return nil
}

// awaitStarted returns the nodes' ids once each has loaded its data.
func (o *Operator) awaitStarted(ctx context.Context, addresses []string) ([]string, error) {
	ctx, cancel := o.bounded(ctx)
	defer cancel()
	ids := make([]string, len(addresses))
	for i, address := range addresses {
		err := o.Dialer.Await(ctx, address, "start", func(client *redis.Client) error {
			err := client.Ping(ctx).Err()
			if errors.As(err, new(redis.Error)) && !redis.IsLoadingError(err) {
				return nil // waiting mends no refusal, which the next step explains
			}
			return remote.Explain(address, err)
		})
		if err != nil {
			return nil, err
		}
		if ids[i], err = o.identify(ctx, address); err != nil {
			return nil, err
		}
	}
	return ids, nil
}
