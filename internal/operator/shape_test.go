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
