package traffic

import (
	"math"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

func TestCheckTransfersTellsLegalHistoriesFromOthers(t *testing.T) {
	in, moved := transfer{from: 0, to: 1, amount: 5, receipt: "r"}, balances{-5, 5}
	answered := porcupine.Operation{Return: 1, Input: in, Output: statement{known: true, saw: moved}}
	refused := porcupine.Operation{Return: 1, Input: in, Output: statement{refused: true}}
	unanswered := porcupine.Operation{Return: math.MaxInt64, Input: in, Output: statement{}}
	read := func(at int64, saw balances) porcupine.Operation {
		return porcupine.Operation{Call: at, Return: at + 1, Input: transfer{}, Output: statement{known: true, saw: saw}}
	}
	for name, c := range map[string]struct {
		legal bool
		runs  string
		ops   []porcupine.Operation
	}{
		"in order":                         {true, "1", []porcupine.Operation{answered, read(2, moved)}},
		"an unanswered transfer runs late": {true, "1", []porcupine.Operation{unanswered, read(2, balances{}), read(4, moved)}},
		"or never":                         {true, "", []porcupine.Operation{unanswered, read(2, balances{})}},
		"a refusal":                        {true, "", []porcupine.Operation{refused, read(2, balances{})}},
		"a lost transfer":                  {false, "", []porcupine.Operation{answered, read(2, balances{})}},
		"a stale read":                     {false, "1", []porcupine.Operation{answered, read(2, balances{}), read(4, moved)}},
		"half a transfer":                  {false, "1", []porcupine.Operation{unanswered, read(2, balances{-5})}},
		"one without its receipt":          {false, "", []porcupine.Operation{unanswered, read(2, moved)}},
		"a refused transfer runs":          {false, "1", []porcupine.Operation{refused, read(2, moved)}},
		"one runs twice":                   {false, "2", []porcupine.Operation{unanswered, read(2, moved)}},
	} {
		if err := checkTransfers(c.ops, map[string]string{"r": c.runs}, time.Minute); (err == nil) != c.legal {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
