package proxy

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"shoal/internal/base/ensure"
)

func TestTheSampleOfAnInquiryIsReadAndWrittenAlike(t *testing.T) {
	stored, err := os.ReadFile("testdata/inquiry-1.json")
	ensure.NoError(t, err)
	var sample struct {
		Inquiry  inquiry
		Findings findings
	}
	ensure.NoError(t, json.Unmarshal(stored, &sample))
	if written, err := json.Marshal(sample); err != nil || string(written) != strings.TrimSpace(string(stored)) {
		t.Errorf("it is written as %s: %v", written, err)
	}
}
