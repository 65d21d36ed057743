package consensus

import "testing"

func TestWhichMeetingsExposeAGuardedSide(t *testing.T) {
	for _, c := range []struct {
		a, b Greeting
		want bool
	}{
		{Greeting{Access: Guarded, HasSlots: true}, Greeting{Access: Open, Lone: true}, true},
		{Greeting{Access: Guarded, Lone: true, HasSlots: true}, Greeting{Access: Open}, true},
		{Greeting{Access: Guarded, Lone: true}, Greeting{Access: Open, Lone: true}, true},
		{Greeting{Access: Guarded, Lone: true}, Greeting{Access: Open, HasSlots: true}, false},
		{Greeting{Access: Guarded, HasSlots: true}, Greeting{Access: Guarded, Lone: true}, false},
		{Greeting{Access: Guarded, HasSlots: true}, Greeting{Lone: true}, false},
		{Greeting{Access: Open, HasSlots: true}, Greeting{Access: Open, Lone: true}, false},
	} {
		if exposes(&c.a, &c.b) != c.want || exposes(&c.b, &c.a) != c.want {
			t.Errorf("%+v and %+v: want %v on both sides", c.a, c.b, c.want)
		}
	}
}
