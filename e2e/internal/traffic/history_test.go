package traffic

import (
	"math"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

func TestCheckTellsLegalHistoriesFromOthers(t *testing.T) {
	answered := func(at int64, write, saw string) porcupine.Operation {
		return porcupine.Operation{Call: at, Return: at + 1, Input: access{"k", write}, Output: outcome{true, saw}}
	}
	unanswered := func(at int64, write string) porcupine.Operation {
		return porcupine.Operation{Call: at, Return: math.MaxInt64, Input: access{"k", write}, Output: outcome{}}
	}
	for name, c := range map[string]struct {
		legal bool
		ops   []porcupine.Operation
	}{
		"in order":                      {true, []porcupine.Operation{answered(0, "1", ""), answered(2, "2", "1"), answered(4, "", "2")}},
		"an unanswered write runs late": {true, []porcupine.Operation{unanswered(0, "1"), answered(2, "", ""), answered(4, "", "1")}},
		"or never":                      {true, []porcupine.Operation{unanswered(0, "1"), answered(2, "2", "")}},
		"a lost write":                  {false, []porcupine.Operation{answered(0, "1", ""), answered(2, "2", "")}},
		"a stale read":                  {false, []porcupine.Operation{answered(0, "1", ""), answered(2, "2", "1"), answered(4, "", "1")}},
		"a write is seen, then lost":    {false, []porcupine.Operation{unanswered(0, "1"), answered(2, "", "1"), answered(4, "", "")}},
		"a refused write runs":          {false, []porcupine.Operation{answered(0, "", "1")}},
	} {
		h := &History{cancel: func() {}, byKey: map[string][]porcupine.Operation{"k": c.ops}}
		if _, err := h.Check(time.Minute); (err == nil) != c.legal {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
