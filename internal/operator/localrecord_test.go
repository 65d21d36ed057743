package operator

import (
	"reflect"
	"testing"
)

func TestRecordVersion1(t *testing.T) {
	want := record{Version: 1, Shape: Shape{Masters: 3, Replicas: 1, Port: 30001}, Formed: true}
	if got, found, err := readRecord("testdata/v1"); err != nil || !found || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v, %v", got, found, err)
	}
}

func TestRecordVersion1WithSettings(t *testing.T) {
	got, _, err := readRecord("testdata/v1-settings")
	want := []string{"--requirepass", "x", "--maxmemory", "1gb"}
	if err != nil || !reflect.DeepEqual(got.node("", 30007).settings, want) || !reflect.DeepEqual(got.Guards, []string{"requirepass"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
