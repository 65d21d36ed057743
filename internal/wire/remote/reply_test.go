package remote

import (
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestRepliesReadAlikeInBothProtocols(t *testing.T) {
	for protocol, value := range map[string]any{
		"RESP2": []any{"name", "rate", "rate", "1.5", "ends", []any{int64(3), int64(7)}, "odd"},
		"RESP3": map[any]any{"name": "rate", "rate": 1.5, "ends": []any{int64(3), int64(7)}},
	} {
		r := ReplyOf(redis.NewCmdResult(value, nil))
		ends := r.Field("ends").List()
		if r.Field("name").Text() != "rate" || r.Field("rate").Float() != 1.5 || len(ends) != 2 || ends[1].Int() != 7 {
			t.Errorf("%s: misread %v", protocol, r)
		}
		if r.Field("odd").Field("deeper").Text() != "" || r.Field("name").Int() != 0 || len(r.Field("name").List()) != 0 {
			t.Errorf("%s: what is missing or of another type is not zero", protocol)
		}
	}
}
