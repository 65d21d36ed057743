package operator

import (
	"net/netip"
	"reflect"
	"testing"

	"shoal/slots"
)

func TestPlanOfSixMatchesTheStockTool(t *testing.T) {
	n := Shape{Masters: 3, Replicas: 1, Port: 30001}.addresses()
	want := Plan{
		{n[0], []netip.AddrPort{n[3]}, 0, 5460},
		{n[1], []netip.AddrPort{n[4]}, 5461, 10922},
		{n[2], []netip.AddrPort{n[5]}, 10923, 16383},
	}
	if got, err := NewPlan(n, 3); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestPlansCoverEachSlotOnce(t *testing.T) {
	for masters := 1; masters <= maxLocalNodes; masters++ {
		plan, err := NewPlan(Shape{Masters: masters, Port: 1}.addresses(), masters)
		if err != nil {
			t.Fatal(err)
		}
		next := 0
		for _, shard := range plan {
			if extra := shard.Last - shard.First + 1 - slots.Count/masters; shard.First != next || extra < 0 || extra > 1 {
				t.Fatalf("%d masters: %v follows slot %d", masters, shard, next-1)
			}
			next = shard.Last + 1
		}
		if next != slots.Count {
			t.Fatalf("%d masters cover %d slots", masters, next)
		}
	}
}

func TestRecordVersion1(t *testing.T) {
	want := record{Version: 1, Shape: Shape{Masters: 3, Replicas: 1, Port: 30001}, Formed: true}
	if got, found, err := readRecord("testdata/v1"); err != nil || !found || got != want {
		t.Errorf("got %+v, %v, %v", got, found, err)
	}
}
