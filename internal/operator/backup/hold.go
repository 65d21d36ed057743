package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

// errUneven marks snapshots that might have had only a part of some transaction.
var errUneven = errors.New("the shards could not be cut between transactions")

// hold has a master end its transactions across shards, and begin no more for a short time.
// release ends that, and fails unless it has lasted. Neither is interrupted, since a hold
// that nobody ends keeps clients waiting for all its time.
func hold(ctx context.Context, client *redis.Client) (release func() error, err error) {
	address := client.Options().Addr
	ask := func(args ...any) (int64, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
		defer cancel()
		return client.Do(ctx, args...).Int64()
	}
	token, err := ask("CLUSTER", "HOLD-ATTEMPTS")
	switch {
	case redis.HasErrorPrefix(err, "unknown subcommand"): // A release without it has no such transactions.
		return func() error { return nil }, nil
	case redis.IsTryAgainError(err):
		return nil, fmt.Errorf("%w (%w; see shoal cluster status)", errUneven, remote.Explain(address, err))
	case err != nil:
		return nil, remote.Explain(address, err)
	}
	return func() error {
		lasted, err := ask("CLUSTER", "RELEASE-ATTEMPTS", token)
		if err == nil && lasted == 0 {
			return fmt.Errorf("%w (%s had gone on with them before every master had begun its snapshot)", errUneven, address)
		}
		return remote.Explain(address, err)
	}, nil
}
