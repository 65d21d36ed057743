package importer

import (
	"bytes"
	"testing"
)

func TestOnlyScoresAreRespelled(t *testing.T) {
	for line, want := range map[string]string{
		"ZADD 0x1 NX 0x10 0x2 1.50 0x3":                              "ZADD 0x1 NX 16 0x2 1.50 0x3",
		"ZINCRBY 0x1 -0X1.8p1 0x2":                                   "ZINCRBY 0x1 -3 0x2",
		"ZREMRANGEBYSCORE z (0x1 0x1p9999":                           "ZREMRANGEBYSCORE z (1 +Inf",
		"GEOADD g CH 0x1 0x2 0x3":                                    "GEOADD g CH 1 2 0x3",
		"ZRANGESTORE d z (0x1 (0x2 BYLEX":                            "ZRANGESTORE d z (0x1 (0x2 BYLEX",
		"ZRANGESTORE d z (0x1 (0x2 byscore":                          "ZRANGESTORE d z (1 (2 byscore",
		"ZUNIONSTORE d 1 0x1 WEIGHTS 0x2 AGGREGATE MAX":              "ZUNIONSTORE d 1 0x1 WEIGHTS 2 AGGREGATE MAX",
		"GEORADIUS g 0x1 0x2 0x3 km STORE 0x4":                       "GEORADIUS g 1 2 3 km STORE 0x4",
		"GEOSEARCHSTORE d g FROMMEMBER 0x1 BYBOX 0x2 0x3 km COUNT 4": "GEOSEARCHSTORE d g FROMMEMBER 0x1 BYBOX 2 3 km COUNT 4",
	} {
		args := bytes.Fields([]byte(line))
		if respellScores(string(args[0]), args); string(bytes.Join(args, []byte(" "))) != want {
			t.Errorf("%s became %s", line, args)
		}
	}
}
