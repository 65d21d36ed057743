package aof

import (
	"bytes"
	"fmt"

	"shoal/internal/base/database"
	"shoal/internal/replication/replog"
)

// Redis skips a line that starts with "#". This one says where in the
// replication history the next byte stands; from there on, the offset grows by
// the length of each command.
const (
	markPrefix = "#shoal-mark:"
	markFormat = markPrefix + "%s %d\r\n"
)

func appendMark(dst []byte, m replog.Mark) []byte {
	return fmt.Appendf(dst, markFormat, m.ID, m.Offset)
}

// parseMark reads an annotation. ok is false if it is of another kind.
func parseMark(line []byte) (m replog.Mark, ok bool, err error) {
	if !bytes.HasPrefix(line, []byte(markPrefix)) {
		return m, false, nil
	}
	if _, err := fmt.Sscanf(string(line), markFormat, &m.ID, &m.Offset); err != nil || m.Offset < 0 {
		return m, false, fmt.Errorf("invalid annotation %.80q", line)
	}
	return m, true, nil
}

// opening returns what takes a file from its database to the log's. Every file
// starts in database 0, as Redis's loader has it. This SELECT is no part of the
// log, so it stands before the file's first mark, where no offset is counted.
func opening(file, log database.ID) []byte {
	if file == log {
		return nil
	}
	return database.AppendSelect(nil, log)
}
