package remote

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"
)

// answering is a hook that gives every command one reply, and dials nothing.
type answering struct{ value any }

func (answering) DialHook(next redis.DialHook) redis.DialHook { return next }

func (answering) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (a answering) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(_ context.Context, cmd redis.Cmder) error {
		if cmd, ok := cmd.(*redis.Cmd); ok {
			cmd.SetVal(a.value)
		}
		return nil
	}
}

func TestAMalformedRankingIsNotAnEmptyOne(t *testing.T) {
	for _, c := range []struct {
		reply        any
		isHot, isBig bool
	}{
		{reply: "OK"},
		{reply: []any{}, isHot: true},
		{reply: map[any]any{"keys": []any{}}, isBig: true},
	} {
		client := redis.NewClient(&redis.Options{})
		client.AddHook(answering{c.reply})
		_, hotErr := HotKeys(t.Context(), client, 1)
		_, bigErr := BigKeys(t.Context(), client, "MEMORY", 1)
		if (hotErr == nil) != c.isHot || (bigErr == nil) != c.isBig {
			t.Errorf("%v: got %v for hot keys and %v for big ones", c.reply, hotErr, bigErr)
		}
		_ = client.Close()
	}
}
