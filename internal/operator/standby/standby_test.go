package standby

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/base/database"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
)

func TestTheDifferenceHasEachKeyThatIsNotKept(t *testing.T) {
	// With 8 at once, every bucket takes several passes.
	for _, atOnce := range []uint64{maxDigests, 8} {
		d, err := newDifference()
		if err != nil {
			t.Fatal(err)
		}
		defer d.close()
		d.atOnce = atOnce
		want := map[database.Key]bool{}
		for n := range 5000 {
			key := database.Key{DB: database.ID(n % 2), Name: strings.Repeat("\x00", n/2%3) + strconv.Itoa(n/2)}
			if d.offer(key.DB, []byte(key.Name)); n%7 == 0 {
				want[key] = true
			} else {
				d.keep(key.DB, []byte(key.Name))
			}
		}
		d.offer(3, nil)
		want[database.Key{DB: 3}] = true
		for key, err := range d.others() {
			if err != nil || !want[key] {
				t.Fatalf("got %+v and %v", key, err)
			}
			delete(want, key)
		}
		if len(want) > 0 {
			t.Errorf("%d keys were missed", len(want))
		}
	}
}

func TestTheShardsSwapsAreJoined(t *testing.T) {
	low, high := topology.SlotSet{{Last: 8191}}, topology.SlotSet{{First: 8192, Last: 16383}}
	set := func(key string) feed.Command {
		return feed.Command{Args: replay.Command("SET", key), Keys: replay.Command(key)}
	}
	swap := func(slots topology.SlotSet) feed.Command {
		return feed.Command{Kind: feed.SwapDB, Args: replay.Command("SWAPDB", "0", "1"), Slots: slots}
	}
	joined, err := joinSwaps([]feed.Command{set("{b}1"), swap(low), set("{b}2"), swap(low), set("{a}1"), swap(high), swap(high), set("{a}3")})
	var got []string
	for _, c := range joined {
		got = append(got, string(bytes.Join(c.Args, []byte(" "))))
	}
	if want := []string{"SET {b}1", "SET {a}1", "SWAPDB 0 1", "SET {b}2", "SWAPDB 0 1", "SET {a}3"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if _, err := joinSwaps([]feed.Command{swap(low)}); !errors.Is(err, replay.ErrDiverged) {
		t.Errorf("a swap of half the slots gave %v", err)
	}
}

func TestOnlyAnotherAndShorterLogIsALoss(t *testing.T) {
	with := func(p logPlace) history { return history{Logs: map[topology.ShardID]logPlace{"s": p}} }
	before := with(logPlace{ID: "a", Offset: 100})
	for later, lost := range map[logPlace]bool{{"a", 100, ""}: false, {"b", 90, "a"}: false, {"c", 200, "b"}: false, {"x", 7, ""}: true} {
		if before.lostBy(with(later)) != lost {
			t.Errorf("%+v: want a loss: %t", later, lost)
		}
	}
	if !before.lostBy(history{Loss: 4}) {
		t.Error("a recorded loss is none")
	}
}

func TestTheSampleOfAPositionIsReadAndWritten(t *testing.T) {
	sample, err := os.ReadFile("testdata/position-1.json")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.TrimSpace(string(sample))
	if p, err := parsePosition(text); err != nil || p.String() != text {
		t.Errorf("it reads as %s and %v", p, err)
	}
	if _, err := parsePosition(`{"version":2}`); err == nil {
		t.Error("a later version was read")
	}
}
