package remote

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// naming is a hook that names a connection in its HELLO. The library's own option
// also sends CLIENT SETNAME, and gives up on a user who may not run that.
type naming string

func (naming) DialHook(next redis.DialHook) redis.DialHook { return next }

func (naming) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (name naming) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		hello, ok := cmd.(*redis.MapStringInterfaceCmd)
		if !ok || cmd.Name() != "hello" {
			return next(ctx, cmd)
		}
		named := redis.NewMapStringInterfaceCmd(ctx, append(slices.Clone(cmd.Args()), "setname", string(name))...)
		err := next(ctx, named)
		hello.SetVal(named.Val())
		return err
	}
}
