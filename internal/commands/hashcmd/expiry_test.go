package hashcmd_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/internal/commands/hashcmd"
	"shoal/internal/commands/keycmd"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

// withPast returns an engine that has replayed a log, which alone can leave fields that are past their time.
func withPast(t *testing.T, lines ...string) *engine.Engine {
	e := enginetest.NewEngine(t, slices.Concat(hashcmd.Commands(), keycmd.Commands())...)
	replayer := e.NewReplayer(false)
	for _, line := range lines {
		if _, err := replayer.Apply(resp.AppendCommand(nil, strings.Fields(line)...)); err != nil {
			t.Fatal(err)
		}
	}
	return e
}

func TestAFieldThatIsPastItsTimeCountsAsMissing(t *testing.T) {
	for _, kept := range []string{"v", strings.Repeat("v", 100)} {
		for line, want := range map[string]string{
			"HGET h old": "$-1", "HLEN h": ":1", "HEXISTS h old": ":0", "HSTRLEN h old": ":0", "HKEYS h": "*1 $4 kept",
			"HRANDFIELD h": "$4 kept", "HRANDFIELD h -2": "*2 $4 kept $4 kept", "HRANDFIELD h 2": "*1 $4 kept",
			"HSCAN h 0 NOVALUES": "*2 $1 0 *1 $4 kept", "HTTL h FIELDS 2 old kept": "*2 :-2 :-1",
			"HSET h old 1": ":1", "HSETNX h old 1": ":1", "HDEL h old": ":0", "HINCRBY h old 1": ":1", "HINCRBYFLOAT h old 1": "$1 1",
			"HPERSIST h FIELDS 1 old": "*1 :-2", "HEXPIRE h 9 FIELDS 1 old": "*1 :-2", "HGETDEL h FIELDS 1 old": "*1 $-1",
			"HGETEX h PERSIST FIELDS 1 old": "*1 $-1", "HSETEX h FXX FIELDS 1 old 1": ":0", "HSETEX h FNX FIELDS 1 old 1": ":1",
			"EXISTS gone": ":0", "TYPE gone": "+none", "KEYS *": "*1 $1 h", "RANDOMKEY": "$1 h", "HSETEX gone NX FIELDS 1 a 1": ":1",
		} {
			e := withPast(t, "HSET h kept "+kept, "HSETEX h PXAT 1 FIELDS 1 old 5", "HSETEX gone PXAT 1 FIELDS 1 old "+kept)
			if got := strings.Join(strings.Fields(enginetest.NewClient(e).Do(strings.Fields(line)...)), " "); got != want {
				t.Errorf("%s: got %s, want %s", line, got, want)
			}
		}
	}
}

// reaper sweeps one key's slot by hand, and counts the fields that go.
type reaper struct {
	tx     *storage.Tx
	fields int
}

func (*reaper) Changed(slots.Slot, []byte) {}
func (*reaper) Expired(slots.Slot, []byte) {}

func (r *reaper) ElementsExpired(_ slots.Slot, _ []byte, _ *datatype.Expiry, names [][]byte) {
	r.fields += len(names)
}

func (r *reaper) sweep(key string, how storage.Expiry, later time.Duration) (steps int) {
	r.tx.Observer, r.tx.Expiry, r.tx.Now = r, how, time.Now().Add(later).UnixMilli()
	r.tx.Lock(slots.Of([]byte(key)))
	defer r.tx.Unlock()
	for r.tx.Expire(64) {
		steps++
	}
	return steps
}

func TestTheSweeperReapsInStepsAndWaitsForASnapshot(t *testing.T) {
	const fields = 10_000
	lines := []string{"HSET h kept v"}
	for i := range fields {
		lines = append(lines, "HSETEX h PXAT 1 FIELDS 1 "+strconv.Itoa(i)+" value")
	}
	e := withPast(t, lines...)
	r := &reaper{tx: e.Keyspace.NewTx()}
	if r.sweep("h", storage.Hide, time.Second); r.fields != 0 {
		t.Fatalf("a replica reaped %d fields", r.fields)
	}

	snapshot, err := e.Keyspace.Snapshot(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if r.sweep("h", storage.Reap, time.Second); r.fields != 0 || snapshot.Counts.Extended[value.Hash] != 1 {
		t.Errorf("%d fields were reaped under a snapshot, which counts %v", r.fields, snapshot.Counts)
	}
	snapshot.Close()

	if steps := r.sweep("h", storage.Reap, time.Minute); r.fields != fields || steps < fields/200 {
		t.Errorf("%d fields were reaped in %d steps", r.fields, steps)
	}
	if counts := e.Keyspace.Counts(); counts != (storage.Counts{Keys: 1}) {
		t.Errorf("the counts are %+v", counts)
	}
}
