package version

import "testing"

func TestBothSidesAgreeOnTheNewestSharedVersion(t *testing.T) {
	for _, c := range []struct {
		a, b Range
		want Protocol
	}{
		{Range{1, 2}, Range{1, 1}, 1},
		{Range{1, 2}, Range{1, 2}, 2},
		{Range{1, 2}, Range{2, 5}, 2},
		{Range{1, 9}, Range{3, 4}, 4},
		{Range{1, 2}, Range{3, 4}, 0},
		{Range{1, 9}, Range{4, 3}, 0},
	} {
		ours, ourErr := c.a.Agree(c.b)
		theirs, theirErr := c.b.Agree(c.a)
		if ours != c.want || theirs != c.want || (ourErr != nil) != (c.want == 0) {
			t.Errorf("%v and %v agree on %d and %d, want %d: %v", c.a, c.b, ours, theirs, c.want, ourErr)
		}
		if ourErr != nil && ourErr.Error() != theirErr.Error() {
			t.Errorf("one side says %q, and the other %q", ourErr, theirErr)
		}
	}
}
