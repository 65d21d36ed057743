package operator

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

// isOpen reports whether a node shows its data to a client that has not logged in.
func (o *Operator) isOpen(ctx context.Context, address string) (bool, error) {
	if o.Dialer.Password == "" && o.Dialer.User == "" {
		return true, nil // the tool is such a client
	}
	stranger := &remote.Dialer{TLS: o.Dialer.TLS}
	defer stranger.Close()
	switch err := stranger.Client(address).DBSize(ctx).Err(); {
	case redis.IsAuthError(err), redis.IsPermissionError(err):
		return false, nil
	case err == nil, redis.IsLoadingError(err):
		return true, nil
	default:
		return false, remote.Explain(address, err)
	}
}

// requireAsClosed refuses to put a node that asks for no password beside a member
// that asks for one.
func (o *Operator) requireAsClosed(ctx context.Context, newcomers, members []string) error {
	exposed, err := o.firstThatIs(ctx, true, newcomers)
	if exposed == "" {
		return err
	}
	guarded, err := o.firstThatIs(ctx, false, members)
	if guarded == "" {
		return err
	}
	return fmt.Errorf("%s asks for no password, and %s does, so anyone who reaches it could read and change the cluster's data: "+
		"give it the same requirepass or users first", exposed, guarded)
}

func (o *Operator) firstThatIs(ctx context.Context, open bool, addresses []string) (string, error) {
	for _, address := range addresses {
		if is, err := o.isOpen(ctx, address); err != nil {
			return "", err
		} else if is == open {
			return address, nil
		}
	}
	return "", nil
}
