package engine

import (
	"errors"
	"fmt"
)

// Error is a reply that starts with its own code. Any other error that a handler
// returns is sent after "ERR ".
type Error string

func (e Error) Error() string { return string(e) }

// Errors that many commands share.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrWrongType  Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNotFloat   Error = "ERR value is not a valid float"
	ErrNoSuchKey  Error = "ERR no such key"
	ErrCrossSlot  Error = "CROSSSLOT Keys in request don't hash to the same slot"
)

const (
	errTryAgain   Error = "TRYAGAIN Multiple keys request during rehashing of slot"
	errUnassigned Error = "CLUSTERDOWN Hash slot not served"
	errDown       Error = "CLUSTERDOWN The cluster is down"
	errDownWrite  Error = "CLUSTERDOWN The cluster is down and only accepts read commands"
	errReadOnly   Error = "READONLY You can't write against a read only replica."
	errMasterDown Error = "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
	errLoading    Error = "LOADING Shoal is loading the dataset in memory"
)

// ErrorText returns the reply that stands for err.
func ErrorText(err error) string {
	if coded, ok := errors.AsType[Error](err); ok {
		return string(coded)
	}
	return fmt.Sprint("ERR ", err)
}
