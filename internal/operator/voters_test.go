package operator

import (
	"testing"

	"shoal/internal/observe/status"
)

func TestCommandsWaitForTheVotesThatCanMove(t *testing.T) {
	// A letter is a node: V votes, n does not, and d is down without a vote.
	for nodes, placed := range map[string]bool{
		"V": true, "Vn": true, "VV": false,
		"Vnn": false, "VVn": false, "VVV": true, "Vnd": true, "VVd": true,
		"VVVn": true, "VVVV": false,
		"VVVnnn": false, "VVVVnn": false, "VVVVVn": true, "VVVndd": true, "VVVVVV": false,
	} {
		c := cluster{Report: &status.Report{Leader: "first"}}
		for _, letter := range nodes {
			node := status.Node{Voter: letter == 'V', Failed: letter == 'd', Facts: &status.Facts{}}
			c.Shards = append(c.Shards, status.Shard{Master: node})
		}
		if err := hasItsVoters(c); (err == nil) != placed {
			t.Errorf("%s: got %v, want placed = %t", nodes, err, placed)
		}
	}
}
