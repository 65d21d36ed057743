package status

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestTheSampleOfASharedReportIsReadAndALaterFormatIsNot(t *testing.T) {
	stored, err := os.ReadFile("testdata/shared-1.json")
	if err != nil {
		t.Fatal(err)
	}
	report, err := parseShared(stored)
	if err != nil {
		t.Fatal(err)
	}
	if written, err := json.Marshal(report); err != nil || !bytes.Equal(written, bytes.TrimSpace(stored)) {
		t.Errorf("it is written again as %s, %v", written, err)
	}
	if _, err := parseShared([]byte(`{"format":2,"kept":[]}`)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a later format gave %v", err)
	}
}
