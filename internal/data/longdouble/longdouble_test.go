package longdouble

import "testing"

func TestSums(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{"0.1", "0.2", "0.3"},
		{"10.50", "0.1", "10.6"},
		{"5.0e3", "2.0E2", "5200"},
		{"010", "+.5", "10.5"},
		{"0x10", "0x1.8p1", "19"},
		{"1000", "1.8", "1001.79999999999999999"},
		{"9223372036854775807", "1", "9223372036854775808"},
		{"-1e-30", "0e99999999999999999999", "0"},
		{"1e4932", "1e4932", "not finite"},
		{"inf", "-Infinity", "not finite"},
	} {
		a, okA := Parse([]byte(c.a))
		b, okB := Parse([]byte(c.b))
		got := "not finite"
		if sum, finite := a.Add(b); finite {
			got = string(sum.Text())
		}
		if !okA || !okB || got != c.want {
			t.Errorf("%s + %s = %s (read: %v, %v), want %s", c.a, c.b, got, okA, okB, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, text := range []string{"", " 1", "1 ", "1\n", ".", "1e", "0x", "nan", "1/2", "1_0", "0b1", "1e4933", "1e-5000", "1e999999999999"} {
		if _, ok := Parse([]byte(text)); ok {
			t.Errorf("%q was read as a number", text)
		}
	}
}
