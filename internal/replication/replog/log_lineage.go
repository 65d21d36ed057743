package replog

// Lineage returns the ids that the log's history is known to have had, each with the
// offset up to which it holds.
func (l *Log) Lineage() []Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	marks := []Mark{l.markAt(l.End())}
	if l.previous.ID != "" {
		marks = append(marks, l.previous)
	}
	for i := len(l.spans) - 1; i > 0 && l.spans[i].start > l.floor; i-- {
		marks = append(marks, Mark{ID: l.spans[i-1].mark.ID, Offset: l.spans[i].mark.Offset})
	}
	return marks
}
