package topology

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Format is the version of the JSON form of a Topology and of Changes. Whatever
// stores or sends them records it.
const Format = 1

// kinds gives each change the name that it has on disk and on the bus.
var kinds = map[string]Change{
	"announce":         Announce{},
	"markFailed":       MarkFailed{},
	"promote":          Promote{},
	"setInSync":        SetInSync{},
	"reincarnate":      Reincarnate{},
	"join":             Join{},
	"forget":           Forget{},
	"dissolve":         Dissolve{},
	"replicate":        Replicate{},
	"adoptSpare":       AdoptSpare{},
	"appoint":          Appoint{},
	"dismiss":          Dismiss{},
	"addSlots":         AddSlots{},
	"deleteSlots":      DeleteSlots{},
	"flushSlots":       FlushSlots{},
	"assignSlot":       AssignSlot{},
	"markSlot":         MarkSlot{},
	"clearMark":        ClearMark{},
	"setConfigEpoch":   SetConfigEpoch{},
	"bumpEpoch":        BumpEpoch{},
	"nameSentinel":     NameSentinel{},
	"recordLoss":       RecordLoss{},
	"clearLosses":      ClearLosses{},
	"declareEmpty":     DeclareEmpty{},
	"requireRemovable": RequireRemovable{},
	"useLevel":         UseLevel{},
	"editUsers":        EditUsers{},
	"editSettings":     EditSettings{},
	"markBehind":       MarkBehind{},

	"setStandby": SetStandby{},

	"openMigration":   OpenMigration{},
	"commitMigration": CommitMigration{},
	"abortMigration":  AbortMigration{},
	"clearLeftover":   ClearLeftover{},
}

// Changes is a list of changes that can be written as JSON and read back.
type Changes []Change

type taggedChange struct {
	Kind   string          `json:"kind"`
	Change json.RawMessage `json:"change"`
}

// MarshalJSON writes each change with the name of its kind.
func (cs Changes) MarshalJSON() ([]byte, error) {
	tagged := make([]taggedChange, len(cs))
	for i, change := range cs {
		for kind, sample := range kinds {
			if reflect.TypeOf(sample) == reflect.TypeOf(change) {
				tagged[i].Kind = kind
			}
		}
		if tagged[i].Kind == "" {
			return nil, fmt.Errorf("topology change %T has no name", change)
		}
		var err error
		if tagged[i].Change, err = json.Marshal(change); err != nil {
			return nil, err
		}
	}
	return json.Marshal(tagged)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (cs *Changes) UnmarshalJSON(data []byte) error {
	var tagged []taggedChange
	if err := json.Unmarshal(data, &tagged); err != nil {
		return err
	}
	*cs = nil
	for _, entry := range tagged {
		sample, known := kinds[entry.Kind]
		if !known {
			return fmt.Errorf("unknown topology change %q, perhaps from a newer release", entry.Kind)
		}
		change := reflect.New(reflect.TypeOf(sample))
		if err := json.Unmarshal(entry.Change, change.Interface()); err != nil {
			return err
		}
		*cs = append(*cs, change.Elem().Interface().(Change))
	}
	return nil
}
