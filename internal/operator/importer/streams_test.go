package importer

import (
	"bytes"
	"testing"
)

func TestOnlyAnOpenIDMarksARepeat(t *testing.T) {
	for line, want := range map[string]bool{
		"xadd s idmp p 1 maxlen ~ 0 limit 5 * f v": true,
		"XADD s ACKED IDMPAUTO p * f v":            true,
		"XADD s IDMP * * 5-0 * *":                  false,
		"XADD s MINID 3 5-0 f *":                   false,
	} {
		if got := isRepeat(bytes.Fields([]byte(line))); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
