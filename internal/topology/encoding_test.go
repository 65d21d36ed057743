package topology

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// formatSample holds every field of a topology and of each kind of change. The values mean nothing.
type formatSample struct {
	Topology Topology `json:"topology"`
	Changes  Changes  `json:"changes"`
}

func readAndRewrite(t *testing.T, path string) formatSample {
	t.Helper()
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var sample formatSample
	if err := json.Unmarshal(stored, &sample); err != nil {
		t.Fatal(err)
	}
	written, err := json.MarshalIndent(sample, "", " ")
	if diff := cmp.Diff(strings.TrimSpace(string(stored)), string(written)); err != nil || diff != "" {
		t.Errorf("%v (-stored +written):\n%s", err, diff)
	}
	return sample
}

func TestEarlierLevelsAreReadAndWrittenAlike(t *testing.T) {
	readAndRewrite(t, "testdata/format1.json")
	readAndRewrite(t, "testdata/level2.json")
	readAndRewrite(t, "testdata/level3.json")
	readAndRewrite(t, "testdata/level4.json")
}

func TestTheNewestSampleHoldsEverything(t *testing.T) {
	sample := readAndRewrite(t, "testdata/level5.json")
	held := map[reflect.Type]bool{}
	for _, change := range sample.Changes {
		held[reflect.TypeOf(change)] = true
	}
	for kind, change := range kinds {
		if !held[reflect.TypeOf(change)] {
			t.Errorf("add a change of kind %s to the sample", kind)
		}
	}
	wantEveryField(t, reflect.ValueOf(sample))
}

func wantEveryField(t *testing.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		wantEveryField(t, v.Elem())
	case reflect.Slice:
		for _, element := range v.Seq2() {
			wantEveryField(t, element)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch {
			case !field.IsExported() || field.Tag.Get("json") == "-":
			case value.IsZero():
				t.Errorf("add %v.%s to the sample", v.Type(), field.Name)
			default:
				wantEveryField(t, value)
			}
		}
	}
}
