package feedwire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"testing"
)

func TestTheSampleIsReadAndWrittenAlike(t *testing.T) {
	stored, err := os.ReadFile("testdata/protocol-1.json")
	if err != nil {
		t.Fatal(err)
	}
	var sample struct {
		State  State  `json:"state"`
		Follow Follow `json:"follow"`
		Start  Start  `json:"start"`
		Copy   Copy   `json:"copy"`
		Cut    Cut    `json:"cut"`
	}
	var want bytes.Buffer
	if err := cmp.Or(json.Unmarshal(stored, &sample), json.Compact(&want, stored)); err != nil {
		t.Fatal(err)
	}
	if written, err := json.Marshal(sample); err != nil || !bytes.Equal(written, want.Bytes()) {
		t.Errorf("it is written again as %s, %v", written, err)
	}
}
