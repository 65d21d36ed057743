package traffic

import "testing"

func TestCounterAllowsOnlyWhatUnansweredRaisesExplain(t *testing.T) {
	for _, test := range []struct {
		name   string
		values []int64
		wrong  bool
	}{
		{"the unanswered raise did not run", []int64{6, 7}, false},
		{"it ran", []int64{7, 8}, false},
		{"it ran late", []int64{6, 8}, false},
		{"it ran twice", []int64{7, 9}, true},
		{"an acknowledged one is lost", []int64{5}, true},
	} {
		c, wrong := counter{acked: 5, unknown: 1}, false
		for _, value := range test.values {
			wrong = c.observe(value) != nil || wrong
		}
		if wrong != test.wrong {
			t.Errorf("%s: wrong is %t", test.name, wrong)
		}
	}
}
