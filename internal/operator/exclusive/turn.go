package exclusive

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/pulse"
	"shoal/internal/wire/remote"
)

// applyCommand keeps out only its own kind.
const applyCommand Command = "apply"

// A holder that has been idle for ten seconds has frozen, or lost its host.
var turnPattern = regexp.MustCompile(`(?m) name=(shoal-apply\S*) .*\bidle=\d `)

// mostBackoff bounds the random pause after which a run that met another tries again.
const mostBackoff = 500 * time.Millisecond

// AwaitTurn returns once no other "shoal cluster apply" is changing any of the nodes, and
// keeps others waiting until release. It calls waiting each time that it meets one.
// Turns only save work: a run that loses its turn unawares can harm no data.
func AwaitTurn(ctx context.Context, dialer *remote.Dialer, nodes []string, waiting func()) (release func(), err error) {
	for {
		h := applyCommand.newHolder(ctx, dialer)
		alone, err := h.takeTurn(ctx, dialer, nodes)
		if alone {
			return h.release, nil
		}
		if h.release(); err != nil {
			return nil, err
		}
		waiting()
		if err := pulse.Sleep(ctx, gracePoll+rand.N(mostBackoff)); err != nil {
			return nil, err
		}
	}
}

func (h *holder) takeTurn(ctx context.Context, dialer *remote.Dialer, nodes []string) (alone bool, err error) {
	for _, address := range nodes {
		var list string
		if err = h.announce(ctx, address); err == nil {
			h.renew(address)
			list, err = dialer.Client(address).ClientList(ctx).Result()
		}
		if errors.As(err, new(redis.Error)) { // One that has just gone down is no hindrance.
			return false, remote.Explain(address, err)
		}
		for _, other := range turnPattern.FindAllStringSubmatch(list, -1) {
			if other[1] != h.name {
				return false, nil
			}
		}
	}
	return ctx.Err() == nil, ctx.Err()
}
