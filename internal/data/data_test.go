package data

import (
	"reflect"
	"slices"
	"testing"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
)

func TestEveryDescriptorIsWholeAndDistinct(t *testing.T) {
	optional := []string{"Elements", "Expiry", "Extension", "Image", "Module", "Number"}
	for i, d := range types {
		for field, content := range reflect.ValueOf(*d).Fields() {
			if content.IsZero() && !slices.Contains(optional, field.Name) {
				t.Errorf("type %d has no %s", i, field.Name)
			}
		}
		if named, _ := Named(d.Name); named != value.Type(i) {
			t.Errorf("two types are named %s", d.Name)
		}
		for _, code := range d.Codes {
			if Reading(code, d.Module) != d {
				t.Errorf("%s shares the code %d with another type", d.Name, code)
			}
		}
		if name, _ := datatype.NewModuleID(d.Module, 0).Split(); slices.Contains(d.Codes, datatype.CodeModule) && name != d.Module {
			t.Errorf("the module name %q does not fit an id", d.Module)
		}
	}
}
