package jobs

import (
	"fmt"
	"strconv"
	"strings"
)

// Ledger says what became of each job, by its number. It is kept outside the server.
type Ledger struct {
	// Acknowledged are the jobs that the library has taken without an error.
	Acknowledged []int
	// Refused has the library's error for each other job. Such a job may still run.
	Refused map[int]string
	// Finished counts the times that a job has run to its end.
	Finished map[int]int
	// Confirmed are the jobs whose outcome was read back from the server, and was right.
	Confirmed map[int]bool
	// Faults says what was wrong with the others.
	Faults map[int]string
}

// parseLedger reads lines of "EVENT JOB DETAIL". A last line without its end is still being written.
func parseLedger(text string) (Ledger, error) {
	l := Ledger{Refused: map[int]string{}, Finished: map[int]int{}, Confirmed: map[int]bool{}, Faults: map[int]string{}}
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		event, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		number, detail, _ := strings.Cut(rest, " ")
		job, err := strconv.Atoi(number)
		if err != nil {
			return l, fmt.Errorf("the ledger's line %q names no job", line)
		}
		switch event {
		case "acknowledged":
			l.Acknowledged = append(l.Acknowledged, job)
		case "refused":
			l.Refused[job] = detail
		case "finished":
			l.Finished[job]++
		case "confirmed":
			l.Confirmed[job] = true
		case "fault":
			l.Faults[job] = detail
		default:
			return l, fmt.Errorf("the ledger's line %q names no event", line)
		}
	}
	return l, nil
}

// Unfinished returns the jobs that were acknowledged and have not run to their end.
func (l Ledger) Unfinished() (jobs []int) {
	for _, job := range l.Acknowledged {
		if l.Finished[job] == 0 {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
