package version

import "fmt"

// Protocol is a version of all that nodes say to each other: the bus, the voters'
// messages, calls, published messages and the stream of a migration.
type Protocol uint8

// The versions, each named for what it brought.
const (
	First Protocol = iota + 1
	// Claims lets a process ask whether another has its node's id.
	Claims
)

// Range is the versions from Oldest to Newest.
type Range struct {
	Oldest Protocol `json:"oldest"`
	Newest Protocol `json:"newest"`
}

// Protocols is what this release speaks.
var Protocols = Range{First, Claims}

// Agree returns the newest version that this node, which speaks r, shares with another.
func (r Range) Agree(other Range) (Protocol, error) {
	if newest := min(r.Newest, other.Newest); newest >= max(r.Oldest, other.Oldest) {
		return newest, nil
	}
	return 0, &MismatchError{r, other}
}

// Check returns an error unless r has the version in which a message is written.
func (r Range) Check(written Protocol) error {
	_, err := r.Agree(Range{written, written})
	return err
}

func (r Range) String() string {
	if r.Oldest == r.Newest {
		return fmt.Sprintf("version %d", r.Newest)
	}
	return fmt.Sprintf("versions %d to %d", r.Oldest, r.Newest)
}

// MismatchError says that two nodes share no version.
type MismatchError struct{ Ours, Theirs Range }

// Error reads the same on both nodes, since one may pass it on to the other.
func (e *MismatchError) Error() string {
	older, newer := e.Ours, e.Theirs
	if older.Newest > newer.Newest {
		older, newer = newer, older
	}
	return fmt.Sprintf("one node speaks %v of the cluster protocol and the other %v; upgrade the older node, one release at a time", older, newer)
}
