package twophase

import (
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/base/database"
	"shoal/internal/topology"
)

// The sample has a quoted record on each line, as files of this version hold them.
func TestTheSampleOfVersion1IsReadAndWritten(t *testing.T) {
	id := ID{"home", 7, 1 << 40}
	records := []Record{
		{Kind: Prepared, ID: id, Share: Share{
			Keys: []database.Key{{DB: 1, Name: "a"}, {DB: 3, Name: "\x00b"}}, First: 1, Last: 3,
			Effects: []byte("*2\r\n$4\r\nINCR\r\n$1\r\na\r\n*2\r\n$6\r\nSELECT\r\n$1\r\n3\r\n*2\r\n$3\r\nDEL\r\n$2\r\n\x00b\r\n"),
		}},
		{Kind: Prepared, ID: id, Share: Share{All: true, Effects: []byte("*1\r\n$8\r\nFLUSHALL\r\n")}},
		{Kind: Resolved, ID: id},
		{Kind: Committed, ID: id, Participants: []topology.ShardID{"p", "q"}},
		{Kind: Forgotten, ID: id},
	}
	sample, err := os.ReadFile("testdata/records-1.txt")
	lines := strings.Split(strings.TrimSpace(string(sample)), "\n")
	if err != nil || len(lines) != len(records) {
		t.Fatal(len(lines), err)
	}
	for i, line := range lines {
		text, _ := strconv.Unquote(strings.TrimSpace(line))
		if got, err := ParseRecord([]byte(text)); err != nil || !IsRecord([]byte(text)) || !reflect.DeepEqual(got, records[i]) {
			t.Errorf("%s reads as %+v and %v", line, got, err)
		}
		if written := records[i].Append(nil); string(written) != text {
			t.Errorf("%s is written as %q", line, written)
		}
		for length := len(recordMark); length < len(text); length++ {
			if _, err := ParseRecord([]byte(text[:length])); err == nil {
				t.Errorf("%q was taken for whole", text[:length])
			}
		}
	}
}
