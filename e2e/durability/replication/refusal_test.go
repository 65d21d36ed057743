package replication_test

import (
	"errors"
	"regexp"
	"strconv"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
)

// A new master refuses its replicas for a moment, which is no fault.
func TestAMastersRefusalIsAWarningOnlyOnceItLasts(t *testing.T) {
	t.Parallel()
	nowhere, err := proc.ReservePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	defer nowhere.Release()
	refuser := proc.Run(t, proc.Options{Args: []string{"--replicaof", "127.0.0.1", strconv.Itoa(nowhere.First)}})
	replica, began := proc.Run(t, proc.Options{}), time.Now()
	replica.Must(t, "REPLICAOF", refuser.Host, strconv.Itoa(refuser.Port))
	proc.Eventually(t, "it warns", func() error {
		if !regexp.MustCompile(`level=WARN.*NOMASTERLINK`).MatchString(replica.Log()) {
			return errors.New("it has not")
		}
		return nil
	})
	if waited := time.Since(began); waited < 3*time.Second {
		t.Errorf("it warned after %v", waited)
	}
}
